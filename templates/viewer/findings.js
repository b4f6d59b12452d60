// The store's answers about this report: where tags end up, what is unused, and what changed.
import { datasets, marks, sites } from "./data.js";
import { count, grouped, h, icon, paged } from "./dom.js";
import {
  columnLink,
  datasetLink,
  markBadge,
  pageHead,
  section,
  siteLink,
  tagBadge,
  typeAt,
  typeLabel,
} from "./parts.js";
import { sql } from "./syntax.js";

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

/** What was removed is in no list of this report, and has only its name. */
function placeLink(name, dataset, column) {
  if (column) return columnLink(column);
  return dataset ? datasetLink(dataset) : h("code.gone", name);
}

function changeRow(mark) {
  const side = (sign, tone, lines) =>
    paged(
      h("div.change-lines"),
      lines,
      (line) => h(`code.formula.${tone}`, h("span.sign", sign), sql(line)),
      12,
    );
  const reached = ([name, dataset, column]) =>
    placeLink(name, datasets[dataset], datasets[dataset]?.columns[column]);
  const [file, line] = mark.site;
  const site = sites.find((each) => each.line === line && each.statement.file === file);
  return h(
    "li",
    h(
      "div.names",
      placeLink(mark.name, mark.dataset, mark.column),
      markBadge(mark),
      !mark.label.endsWith("removed") && siteLink(site),
    ),
    mark.before.length > 0 && side("−", "before", mark.before),
    mark.after.length > 0 && side("+", "after", mark.after),
    mark.downstream.length > 0 &&
      h("div.names", h("span.muted", "Downstream"), paged(h("div.names"), mark.downstream, reached, 10)),
  );
}

export function changesPage() {
  const found = marksByKind.get("change") ?? [];
  const note = h(
    "p.muted",
    `${count(found.length, "change")}. Code that only moved to another line is not one.`,
  );
  return [pageHead("changes", "What changed?", note), paged(h("ul.stack.changes"), found, changeRow)];
}
