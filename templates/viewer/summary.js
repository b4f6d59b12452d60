// The page shown while nothing is selected.
import { charted, jobs, report, sources, targets, writes } from "./data.js";
import { lastRunMeta } from "./dataset.js";
import { grouped, h, number, paged, unique } from "./dom.js";
import { mappingButton } from "./mapping.js";
import {
  empty,
  endLink,
  jobBadge,
  link,
  meta,
  notice,
  pageHead,
  section,
  term,
  toolBadge,
} from "./parts.js";

const MOST_MAPPED = 5000; // columns in one sheet. Beyond that, each dataset still has its own.

const isGap = ({ origin }) => origin === "opaque" || origin === "unknown";

let foundGaps;

/** Each column, and each dataset's rows, where lineage is lost: once, however many writes lose it there. */
export function gaps() {
  const lost = () =>
    writes
      .filter((write) => !write.isAside)
      .flatMap((write) => [...write.cells, ...write.conditions].filter(isGap));
  foundGaps ??= [...grouped(lost(), (made) => made.column ?? made.write.dataset)];
  return foundGaps;
}

function jobsSection() {
  const draw = ([job, own]) => {
    const written = unique(own.map((write) => write.dataset));
    return h(
      "li",
      meta(jobBadge(job), toolBadge(own[0].tool), lastRunMeta(job)),
      paged(h("div.names"), written, link, 8),
    );
  };
  const all = [
    ...grouped(
      writes.filter((write) => !write.isAside),
      (write) => write.job,
    ),
  ];
  return section(
    "Jobs, their last runs and what they write",
    all.length,
    paged(h("ul.stack"), all, draw, 12, 50),
  );
}

function gapsSection() {
  const draw = ([subject, own]) =>
    h(
      "li",
      h("div.names", endLink(subject), unique(own.map((made) => made.origin)).map(term)),
      unique(own.map((made) => made.note)).map((note) => note && h("p.muted", note)),
    );
  const problems = report.problems.map((problem) =>
    notice(`A part of the store is left out: ${problem}`),
  );
  const none =
    !problems.length && empty("Every column and condition in this report was resolved exactly.");
  return section(
    "Gaps",
    gaps().length,
    problems,
    gaps().length ? paged(h("ul.stack.gaps"), gaps(), draw, 8, 50) : none,
  );
}

export function summaryPage() {
  const columns = charted.reduce((total, dataset) => total + dataset.columns.length, 0);
  const figures = Object.entries({
    sources: sources.length,
    targets: targets.length,
    columns,
    jobs: jobs.size,
  });
  const tiles = figures.map(([name, value]) => h("div", h("dt", name), h("dd", number(value))));
  return [
    pageHead(
      "Summary",
      report.title,
      h("p.muted", "Select a column to see the code that made it, and what depends on it."),
      targets.length > 0 && columns <= MOST_MAPPED && h("div.actions.beside", mappingButton(targets)),
    ),
    h("dl.figures", tiles),
    h("div.split", gapsSection(), jobsSection()),
  ];
}
