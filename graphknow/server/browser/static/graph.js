// Makes the server's drawing of lineage and impact interactive: choose a node, trace its paths, find one.

import { Camera } from "./camera.js";
import { drawn } from "./session.js";

const ZOOM_STEP = 1.4;
const TYPING_PAUSE = 150;
const numbers = (text) => text.split(" ").map(Number);

export class Graph {
  chosen = null;
  // The least scale at which a drawing is shown unasked.
  readable = 0.7;

  // `chosenId` is the data-id of the node to start with. Back and a reload find it in the tab's history.
  constructor(element, signal, chosenId = history.state?.chosen) {
    const canvas = (this.canvas = element.querySelector(".canvas"));
    const scene = canvas.querySelector("[data-box]");
    const [width, height] = numbers(scene.dataset.box);
    const cards = element.nextElementSibling.querySelectorAll(".record");
    this.camera = new Camera(canvas, scene, signal);
    this.panel = element.querySelector(".chosen");
    this.nodes = [...scene.querySelectorAll(".node")].map((box, index) => {
      const [x, y] = numbers(box.dataset.at);
      return { box, card: cards[index], x: x + width / 2, y: y + height / 2, sources: [], dependents: [] };
    });
    for (const line of scene.querySelectorAll(".arrow")) {
      const [source, dependent] = numbers(line.dataset.ends).map((index) => this.nodes[index]);
      source.dependents.push({ line, node: dependent });
      dependent.sources.push({ line, node: source });
    }
    canvas.addEventListener("click", (event) => this.#click(event));
    canvas.addEventListener("keydown", (event) => this.#key(event));
    canvas.addEventListener("focusin", ({ target }) => {
      if (target.matches(":focus-visible") && this.#nodeOf(target)) this.#reveal(this.#nodeOf(target));
    });
    for (const button of element.querySelectorAll("[data-move]")) {
      button.addEventListener("click", () => this.#move(button.dataset.move));
    }
    this.#offerFinding(element.querySelector("[data-find]"), element.querySelector("[data-found]"), signal);
    this.chosen = this.nodes.find(({ box }) => chosenId && box.dataset.id === chosenId) ?? null;
    new ResizeObserver(() => canvas.isConnected && this.#frame()).observe(canvas);
  }

  #frame() {
    if (this.chosen) this.#reveal(this.chosen);
    else this.#move(this.camera.fittingScale >= this.readable ? "fit" : "start");
  }

  #nodeOf(target) {
    const box = target.closest(".node");
    return this.nodes.find((node) => node.box === box);
  }

  #move(how) {
    if (how === "screen" && document.fullscreenElement) document.exitFullscreen();
    else if (how === "screen") this.canvas.parentElement.requestFullscreen?.();
    else if (how === "fit") this.camera.fit();
    else if (how === "start") this.camera.centre(this.nodes[0].x, this.nodes[0].y, 0.9);
    else this.camera.zoom(how === "in" ? ZOOM_STEP : 1 / ZOOM_STEP);
  }

  #choose(node) {
    if (node !== this.chosen) history.replaceState({ ...history.state, chosen: node?.box.dataset.id }, "");
    this.chosen = node;
    for (const each of this.canvas.querySelectorAll(".lit, .current")) each.classList.remove("lit", "current");
    this.canvas.classList.toggle("tracing", Boolean(node));
    this.panel.hidden = !node;
    if (!node) return;
    for (const way of ["sources", "dependents"]) {
      const reached = new Set([node]);
      for (const each of reached) {
        each.box.classList.add("lit");
        for (const step of each[way]) {
          step.line.classList.add("lit");
          reached.add(step.node);
        }
      }
    }
    node.box.classList.add("current");
    this.canvas.querySelector('[tabindex="0"]').setAttribute("tabindex", "-1");
    node.box.setAttribute("tabindex", "0");
    this.panel.replaceChildren(...node.card.cloneNode(true).children);
  }

  #reveal(node) {
    this.#choose(node);
    this.camera.centre(node.x, node.y, Math.max(this.camera.scale, this.readable));
  }

  // The first click chooses a node. The second is left to open it, as any link.
  #click(event) {
    const node = this.#nodeOf(event.target);
    if (event.detail && this.camera.hasDragged) return event.preventDefault();
    if (node && (node === this.chosen || !event.detail || event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (node && this.canvas.classList.contains("far")) this.#reveal(node);
    else this.#choose(node);
  }

  #key(event) {
    const from = this.#nodeOf(event.target) ?? this.chosen ?? this.nodes[0];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const linked = (way) => from[way].map((step) => step.node);
    const column = this.nodes.filter((node) => node.x === from.x);
    const row = this.nodes.filter((node) => node.y === from.y);
    const either = (some, others) => (some.length ? some : others);
    const candidates = {
      ArrowLeft: () => either(linked("sources"), row.filter((node) => node.x < from.x)),
      ArrowRight: () => either(linked("dependents"), row.filter((node) => node.x > from.x)),
      ArrowUp: () => column.filter((node) => node.y < from.y),
      ArrowDown: () => column.filter((node) => node.y > from.y),
      Home: () => [this.nodes[0]],
    }[event.key];
    const move = { "+": "in", "=": "in", "-": "out", 0: "fit" }[event.key];
    if (candidates) {
      const distance = (node) => Math.hypot(node.x - from.x, node.y - from.y);
      const [nearest] = candidates().sort((one, other) => distance(one) - distance(other));
      nearest?.box.focus({ preventScroll: true });
    } else if (move) this.#move(move);
    else if (event.key === "Escape") this.#choose(null);
    else return;
    event.preventDefault();
  }

  // The server finds, since a node shows only the start of its payload.
  #offerFinding(input, count, signal) {
    let finding = Promise.resolve([]);
    let next = 0;
    const find = async (words) => {
      await new Promise((resume) => setTimeout(resume, TYPING_PAUSE));
      if (input.value !== words) return [];
      const answer = document.createElement("template");
      if (words.trim()) answer.innerHTML = await drawn(`${input.dataset.find}&${new URLSearchParams({ words })}`, signal);
      if (input.value !== words) return [];
      const ids = new Set([...answer.content.querySelectorAll("data")].map((each) => each.value));
      const found = this.nodes.filter(({ box }) => box.classList.toggle("found", ids.has(box.dataset.id)));
      count.textContent = words.trim() && `${found.length} found`;
      return found;
    };
    input?.addEventListener("input", () => {
      this.#choose(null);
      next = 0;
      finding = find(input.value).catch((error) => ((count.textContent = error.message), []));
    });
    input?.addEventListener("keydown", async ({ key }) => {
      const found = key === "Enter" ? await finding : [];
      if (found.length) this.#reveal(found[next++ % found.length]);
    });
  }
}
