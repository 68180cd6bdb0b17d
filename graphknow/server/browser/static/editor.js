// The query page: line numbers, a mistake shown at its place, and what was typed kept until it is run.

const DRAFT = "graphknow-draft:";
const LATEST = `${DRAFT}latest`;

export function startEditor(form) {
  const fields = [...form.querySelectorAll("textarea, input:not([type=hidden], [type=checkbox])")];
  const values = () => fields.map((field) => field.value);
  const { sparql, template } = form.elements;
  const isBlank = sparql && !/[?&](sparql|template)=/.test(location.search);
  // A draft belongs to the text that it was typed over. The blank editor takes up the latest.
  const key = isBlank ? LATEST : DRAFT + JSON.stringify([template?.value, values()]);
  JSON.parse(sessionStorage.getItem(key))?.forEach((value, index) => (fields[index].value = value));

  const redraw = sparql ? () => numberLines(sparql) : () => linkCopy(form);
  redraw();
  form.addEventListener("input", () => {
    redraw();
    for (const each of sparql ? [key, LATEST] : [key]) sessionStorage.setItem(each, JSON.stringify(values()));
  });
  form.addEventListener("submit", () => isBlank || sessionStorage.removeItem(key));
  sparql?.addEventListener("scroll", () => (sparql.previousElementSibling.scrollTop = sparql.scrollTop));
  form.parentElement.addEventListener("filled", ({ target }) => showMistake(form, target));
}

function numberLines(area) {
  const numbers = area.value.split("\n").map((_, at) => Object.assign(document.createElement("div"), { textContent: at + 1 }));
  area.previousElementSibling.replaceChildren(...numbers);
  area.previousElementSibling.scrollTop = area.scrollTop;
}

function linkCopy(form) {
  const typed = [...new FormData(form)].filter(([, value]) => value.trim());
  form.querySelector("[data-copy]").setAttribute("href", `/query?${new URLSearchParams([...typed, ["edit", 1]])}`);
}

// The answer stands below the editor, where a refusal would be out of sight.
function showMistake(form, answer) {
  const notice = answer.querySelector(".notice.bad");
  if (!notice) return;
  const slot = form.querySelector("[data-mistake]");
  slot.replaceChildren(notice);
  slot.hidden = false;
  answer.closest(".answer").hidden = true;
  slot.scrollIntoView({ block: "nearest" });

  const area = form.elements.sparql;
  const [, line, column] = /line (\d+), column (\d+)/.exec(notice.textContent) ?? [];
  const number = area?.value === area?.defaultValue && area?.previousElementSibling.children[line - 1];
  if (!number) return;
  number.className = "failing";
  const lines = area.value.split("\n").slice(0, line);
  const at = [...lines.slice(0, -1), [...lines.at(-1)].slice(0, column - 1).join("")].join("\n").length;
  area.setSelectionRange(at, at + 1);
  area.scrollTop = number.offsetTop - area.clientHeight / 2;
}
