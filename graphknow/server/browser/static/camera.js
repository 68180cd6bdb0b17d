// Pans and zooms a drawing, by mouse, touch or wheel.

const LARGEST = 2.5;
const MARGIN = 24;
// Below this scale text cannot be read, so nodes are drawn as blocks of colour.
const LEGIBLE = 0.42;
const DRAG_BEGINS = 5;

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  hasDragged = false;
  #pointers = new Map();

  constructor(canvas, scene, signal) {
    Object.assign(this, { canvas, scene, width: +scene.dataset.width, height: +scene.dataset.height });
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("dragstart", (event) => event.preventDefault());
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      this.hasDragged = false;
      this.#pointers.set(event.pointerId, [event.clientX, event.clientY]);
    });
    addEventListener("pointermove", (event) => this.#drag(event), { signal });
    for (const end of ["pointerup", "pointercancel"]) {
      addEventListener(end, (event) => this.#pointers.delete(event.pointerId), { signal });
    }
  }

  get frame() {
    return this.canvas.getBoundingClientRect();
  }

  get fittingScale() {
    const { width, height } = this.frame;
    return Math.min((width - 2 * MARGIN) / this.width, (height - 2 * MARGIN) / this.height, 1.15);
  }

  #move(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    this.scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.canvas.classList.toggle("far", scale < LEGIBLE);
  }

  // As near to the middle as it can be without showing empty room beyond the drawing's edge.
  centre(x, y, scale = this.scale) {
    const offset = (point, size, room) => {
      const spare = room - size * scale;
      if (spare >= 2 * MARGIN) return spare / 2;
      return Math.min(MARGIN, Math.max(spare - MARGIN, room / 2 - point * scale));
    };
    const { width, height } = this.frame;
    this.#move(offset(x, this.width, width), offset(y, this.height, height), scale);
  }

  fit() {
    this.centre(this.width / 2, this.height / 2, this.fittingScale);
  }

  zoom(factor, clientX, clientY) {
    const { left, top, width, height } = this.frame;
    const [x, y] = clientX === undefined ? [width / 2, height / 2] : [clientX - left, clientY - top];
    const scale = Math.min(LARGEST, Math.max(Math.min(this.fittingScale, 0.3), this.scale * factor));
    const ratio = scale / this.scale;
    this.#move(x - (x - this.x) * ratio, y - (y - this.y) * ratio, scale);
  }

  // The wheel is the page's, until the drawing has the focus.
  #wheel(event) {
    if (event.ctrlKey || event.metaKey) {
      this.zoom(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 150), event.clientX, event.clientY);
    } else if (this.canvas.contains(document.activeElement)) {
      this.#move(this.x - event.deltaX, this.y - event.deltaY);
    } else return;
    event.preventDefault();
  }

  #drag({ pointerId, clientX, clientY }) {
    if (!this.#pointers.has(pointerId)) return;
    const [x, y] = this.#pointers.get(pointerId);
    if (!this.hasDragged && Math.hypot(clientX - x, clientY - y) < DRAG_BEGINS) return;
    this.hasDragged = true;
    this.#pointers.set(pointerId, [clientX, clientY]);
    const other = [...this.#pointers].find(([id]) => id !== pointerId)?.[1];
    if (!other) return this.#move(this.x + clientX - x, this.y + clientY - y);
    const apart = (fromX, fromY) => Math.hypot(fromX - other[0], fromY - other[1]) || 1;
    this.zoom(apart(clientX, clientY) / apart(x, y), ...other);
  }
}
