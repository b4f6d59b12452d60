// The store's answers about this report: where tags end up, what is unused, and what changed.
import { marks, report } from "./data.js";
import { count, folded, grouped, h, icon, number, paged } from "./dom.js";
import {
  columnLink,
  datasetLink,
  markBadge,
  pageHead,
  section,
  tagBadge,
  typeAt,
  typeLabel,
} from "./parts.js";
import { sql } from "./syntax.js";
import { columnsFed, downstream } from "./trace.js";

export const marksByKind = grouped(marks, (mark) => mark.kind);

const fieldRow = (mark, ...badges) =>
  h(
    "li",
    columnLink(mark.column, mark.path),
    typeLabel(typeAt(mark.column, mark.path)),
    h("span.badges", badges),
  );

export function tagsPage() {
  const draw = (mark) =>
    fieldRow(mark, mark.start && h("span.hops", "tagged here"), tagBadge(mark.state));
  const tag = ([label, found]) => {
    const part = (title, masked) => {
      const own = found.filter((mark) => (mark.state === "masked") === masked);
      return section(
        title,
        own.length,
        own.length ? paged(h("ul.rows"), own, draw, 25) : h("p.empty", "Nowhere."),
      );
    };
    return h(
      "div.finding",
      h("h3.finding-title", icon("tag"), label),
      h("div.split.even", part("Arrives raw", false), part("Arrives masked", true)),
    );
  };
  const note = h(
    "p.muted",
    "Tags follow values downstream. A value is masked when every way to it hashes, encrypts, masks or counts it.",
  );
  return [
    pageHead("tags", "Where does tagged data end up?", note),
    paged(h("div"), [...grouped(marksByKind.get("tag"), (mark) => mark.label)], tag, 10),
  ];
}

export function unusedPage() {
  const found = marksByKind.get("unused");
  const draw = ([dataset, own]) =>
    section(
      datasetLink(dataset),
      own.length,
      paged(h("ul.rows"), own, (mark) => fieldRow(mark), 15),
    );
  const note = h(
    "p.muted",
    `${count(found.length, "field")} of datasets that recorded jobs read, which no value, key or filter uses. Readers that are not tracked may still need them.`,
  );
  return [
    pageHead("unused", "What is never used?", note),
    paged(h("div.tiles"), [...grouped(found, (mark) => mark.dataset)], draw, 24),
  ];
}

function changeRow(mark) {
  const side = (sign, tone, lines) =>
    lines.map((line) => h(`code.formula.${tone}`, h("span.sign", sign), sql(line)));
  const reached = mark.column ? [...columnsFed(downstream([mark.column]))] : [];
  const name = mark.column
    ? columnLink(mark.column)
    : mark.dataset && !mark.name
      ? datasetLink(mark.dataset)
      : h("code", mark.subject);
  return h(
    "li",
    h("div.names", name, markBadge(mark)),
    side("−", "before", mark.before),
    side("+", "after", mark.after),
    reached.length > 0 &&
      folded("", `${count(reached.length, "column")} downstream`, () =>
        paged(h("div.names"), reached, (column) => columnLink(column)),
      ),
  );
}

export function changesPage() {
  const found = marksByKind.get("change") ?? [];
  const note = h(
    "p.muted",
    `${found.length ? number(found.length) : "No"} change${found.length === 1 ? "" : "s"} since ${report.baseline}.`,
  );
  return [pageHead("changes", "What changed?", note), paged(h("ul.stack.changes"), found, changeRow)];
}
