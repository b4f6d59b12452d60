// Links to a line or a commit, in the repository that a run's code came from.

/** The web address of a remote, and how its host spells a commit and a line. */
function hostOf({ repository, commit }) {
  const [, scheme, host, port, path] =
    repository?.match(/^(https?|ssh|git):\/\/([\w.-]+)(:\d+)?\/(.+?)(?:\.git)?\/?$/) ?? [];
  if (!host || !commit) return undefined;
  const id = encodeURIComponent(commit);
  const azure =
    host === "ssh.dev.azure.com" &&
    path.replace(/^v3\/(.+)\/([^/]+)$/, "https://dev.azure.com/$1/_git/$2");
  const home =
    azure ||
    (scheme.startsWith("http") ? `${scheme}://${host}${port ?? ""}/${path}` : `https://${host}/${path}`);
  if (!home.startsWith("http")) return undefined;
  const spelling = (commits, line) => ({
    commit: `${home}/${commits}/${id}`,
    line: (...at) => home + line(...at),
  });
  if (home.includes("/_git/"))
    return spelling(
      "commit",
      (file, n) =>
        `?path=/${file}&version=GC${id}&line=${n}&lineEnd=${n + 1}&lineStartColumn=1&lineEndColumn=1`,
    );
  if (host === "bitbucket.org") return spelling("commits", (file, n) => `/src/${id}/${file}#lines-${n}`);
  if (host.includes("gitlab")) return spelling("-/commit", (file, n) => `/-/blob/${id}/${file}#L${n}`);
  return spelling("commit", (file, n) => `/blob/${id}/${file}#L${n}`);
}

export const commitAddress = (checkout) => hostOf(checkout)?.commit;

/** None where the line may be another in the commit, or where the file is in no repository. */
export function lineAddress(checkout, file, line) {
  if (!checkout || checkout.dirty || !file || /^([/\\<]|[A-Za-z]:|\.\.)|(^| )Cell /.test(file))
    return undefined;
  return hostOf(checkout)?.line(file.split("/").map(encodeURIComponent).join("/"), line);
}
