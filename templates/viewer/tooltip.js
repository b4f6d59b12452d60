// Defines a role or an origin while it is hovered or focused.
import { byId, fill, h } from "./dom.js";
import { python } from "./syntax.js";
import { TERMS } from "./terms.js";

const tooltip = byId("tooltip");
let described;

export function hideTooltip() {
  const wasShown = !tooltip.hidden;
  tooltip.hidden = true;
  described?.removeAttribute("aria-describedby");
  return wasShown;
}

function showTooltip({ target }) {
  hideTooltip();
  described = target.closest?.("[data-term]");
  if (!described) return;
  const [name, meaning, example] = TERMS[described.dataset.term];
  fill(
    tooltip,
    h("b", name),
    h("p", meaning),
    example &&
      h(
        "pre",
        python(example).map((line) => h("div", line)),
      ),
  );
  described.setAttribute("aria-describedby", "tooltip");
  tooltip.hidden = false;
  const { left, top, bottom } = described.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  tooltip.style.left = `${Math.max(8, Math.min(left, innerWidth - width - 8))}px`;
  tooltip.style.top = `${bottom + height + 16 > innerHeight ? top - height - 8 : bottom + 8}px`;
}

export function startTooltips() {
  addEventListener("pointerover", showTooltip);
  addEventListener("focusin", showTooltip);
  addEventListener("click", (event) => event.target.closest("[data-term]") || hideTooltip());
}
