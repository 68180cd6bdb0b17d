// An entity's neighbourhood. A click on a node has the server draw it again, with that node's links too.

import { Graph } from "./graph.js";
import { fill } from "./parts.js";

customElements.define("entity-graph", class extends HTMLElement {
  #leaving = new AbortController();

  connectedCallback() {
    this.addEventListener("click", (event) => this.#click(event), { capture: true });
    this.#draw();
  }

  disconnectedCallback() {
    this.#leaving.abort();
  }

  // Back and a reload find what was expanded in the tab's history.
  async #draw() {
    const { signal } = this.#leaving;
    const expand = (history.state?.expanded ?? []).join(" ");
    await fill(this, `${this.dataset.address}&${new URLSearchParams({ expand })}`, signal);
    const element = this.querySelector("[data-graph]");
    this.graph = element && !signal.aborted ? new Graph(element, signal) : null;
    if (!this.graph) return;
    // A phone then has room for an entity and the neighbours on one side.
    if (this.clientWidth < 600) this.graph.readable = 0.45;
    this.graph.camera.scale = Math.min(1, this.graph.camera.fittingScale);
  }

  async #click(event) {
    const box = event.target.closest(".node.closed");
    const isBusy = this.hasAttribute("aria-busy");
    // After the first click of a double click, another node may stand under the pointer.
    const isIgnored = isBusy || (event.detail > 1 && this.hasExpanded);
    const hasDragged = event.detail && this.graph?.camera.hasDragged;
    if (event.detail < 2) this.hasExpanded = Boolean(box);
    if (!event.target.closest(".canvas") || event.ctrlKey || event.metaKey) return;
    if (!isIgnored && (!box || hasDragged)) return;
    event.preventDefault();
    event.stopPropagation();
    if (isIgnored) return;
    const { id } = box.dataset;
    history.replaceState({ ...history.state, chosen: id, expanded: [...(history.state?.expanded ?? []), id] }, "");
    await this.#draw();
    this.graph?.chosen?.box.focus({ preventScroll: true });
  }
});
