/** Finds and reads the SKILL.md files in a folder, by the rules of turnout_client/skills.py. The server parses them. */

const MAX_FILE_BYTES = 2 ** 20;
const MAX_FOLDERS = 100_000;
const INSTALLED = ["node_modules", "site-packages"]; // some packages bring skills, which nobody chose

type SkillFile = { path: string; text: string } | { path: string; problem: string };

/** The part of Node's modules that is used here. The rest of the client runs without them. */
interface Node {
  fs: {
    readdir(path: string, options: { withFileTypes: true }): Promise<{ name: string; isSymbolicLink(): boolean }[]>;
    readFile(path: string): Promise<Uint8Array>;
    realpath(path: string): Promise<string>;
    stat(path: string): Promise<{ size: number; isFile(): boolean; isDirectory(): boolean }>;
  };
  path: {
    sep: string;
    dirname(path: string): string;
    isAbsolute(path: string): boolean;
    join(...parts: string[]): string;
    relative(from: string, to: string): string;
    resolve(path: string): string;
  };
  os: { homedir(): string };
}

async function loadNode(): Promise<Node> {
  const load = (name: string) => import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);
  return { fs: await load("fs/promises"), path: await load("path"), os: await load("os") };
}

/** Reads each SKILL.md at any depth, the shallowest first. Links to folders are followed, but not from a skill. */
export async function readSkills(given: string): Promise<{ skill_files: SkillFile[] }> {
  const node = await loadNode();
  const { fs, path, os } = node;
  const stat = (place: string) => fs.stat(place).catch(() => undefined);
  const folder = path.resolve(given.replace(/^~(?=$|[/\\])/, () => os.homedir()));
  if (!given || !(await stat(folder))?.isDirectory()) {
    throw new TypeError("tools must be a file's bytes or a list of definitions, or name a folder of skills");
  }
  const shown = (place: string) => path.relative(path.dirname(folder), place).split(path.sep).join("/");
  const files: SkillFile[] = [];
  const seen = new Set<string>();
  const waiting = [{ here: folder, inSkill: false }];
  for (let { here, inSkill } of waiting) {
    try {
      const real = await fs.realpath(here);
      if (seen.has(real)) continue;
      if (seen.size === MAX_FOLDERS) {
        files.push({ path: shown(here), problem: "the search ends here, at the limit of 100,000 folders" });
        break;
      }
      seen.add(real);
      const entries = await fs.readdir(here, { withFileTypes: true });
      // A folder comes before a link to it, so that a skill keeps its own name.
      entries.sort((a, b) => +a.isSymbolicLink() - +b.isSymbolicLink() || (a.name < b.name ? -1 : 1));
      const name = entries.find((entry) => entry.name.toLowerCase() === "skill.md")?.name;
      if (name) {
        files.push({ path: shown(path.join(here, name)), ...(await read(node, real, name)) });
        inSkill = here !== folder; // or a stray file at the top would hide every linked skill
      }
      for (const entry of entries) {
        const hidden = entry.name.startsWith(".");
        if (INSTALLED.includes(entry.name) || (inSkill && (hidden || entry.isSymbolicLink()))) continue;
        // A project keeps its skills in .claude/skills, or the like.
        const place = path.join(here, entry.name, hidden ? "skills" : "");
        const kind = await stat(place);
        if (!kind && !hidden && entry.isSymbolicLink()) {
          files.push({ path: shown(place), problem: "it is a link that leads nowhere" });
        }
        // A link back up would bring in whatever lies beside the folder.
        if (kind?.isDirectory() && !stepsDown(node, await fs.realpath(place), real)) {
          waiting.push({ here: place, inSkill });
        }
      }
    } catch (error) {
      files.push({ path: shown(here), problem: unreadable(error) });
    }
  }
  return { skill_files: files };
}

async function read(node: Node, skill: string, name: string): Promise<{ text: string } | { problem: string }> {
  let content: Uint8Array;
  try {
    const file = await node.fs.realpath(node.path.join(skill, name));
    if (stepsDown(node, skill, file)?.every((step) => !step.startsWith(".")) !== true) {
      return { problem: "it is hidden, or leads outside the skill's folder" };
    }
    const kind = await node.fs.stat(file);
    if (!kind.isFile()) return { problem: "there is no such file" }; // opening a named pipe could hang
    if (kind.size > MAX_FILE_BYTES) return { problem: "it is over the limit of 1 MiB" };
    content = await node.fs.readFile(file);
  } catch (error) {
    return { problem: unreadable(error) };
  }
  try {
    return { text: new TextDecoder("utf-8", { fatal: true }).decode(content) };
  } catch {
    return { problem: "it is not UTF-8: save it in that encoding" };
  }
}

/** The names that lead from a folder down to a place, if the place lies in it. */
function stepsDown({ path }: Node, folder: string, place: string): string[] | undefined {
  const relative = path.relative(folder, place);
  const steps = relative.split(path.sep);
  return path.isAbsolute(relative) || steps[0] === ".." ? undefined : steps;
}

function unreadable(error: unknown): string {
  return `it can't be read (${(error as { code?: string }).code})`;
}
