// The blocks of Markdown, parsed as a reply grows. HTML is not Markdown here: it stays text.
import { parseInline } from "./inline.js";
import { branch } from "./tree.js";

/** @import { Tree } from "./tree.js" */
/** @typedef {{tree: Tree, end: number}} Block A block, and the index of the line after it. */
/**
 * @typedef {object} Scope
 * @property {number} depth how many quotes and lists are around a block
 * @property {(source: string, parse: () => Tree) => Tree} reuse parses a source, unless the last parse had it too
 */

const FENCE = /^( *)(`{3,}(?!`)(?=[^`]*$)|~{3,})(.*)$/s;
const HEADING = /^ {0,3}(#{1,6})[ \t](.*)$/s;
const RULE = /^ {0,3}(?:-[- ]{2,200}|\*[* ]{2,200}|_[_ ]{2,200})$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)])(?: {1,4}|\t|$)/;
const MAX_NESTING = 12;
/** A long code block is cut into parts, so that the browser lays out only the last one again. */
const LINES_PER_PART = 64;

/** Parses a growing text. Finished blocks, list items and table rows are parsed once, and keep their identity. */
export class MarkdownStream {
  /** @type {Tree[]} */
  #settled = [];
  #settledLength = 0;
  /** @type {Map<string, Tree>} The items and rows of the last parse, by their sources. */
  #parts = new Map();

  /**
   * @param {string} text all that the last call was given, and perhaps more
   * @returns {Tree[]}
   */
  parse(text) {
    const lastParts = this.#parts;
    this.#parts = new Map();
    /** @type {Scope["reuse"]} */
    const reuse = (source, parse) => {
      const tree = lastParts.get(source) ?? parse();
      this.#parts.set(source, tree);
      return tree;
    };
    const rawLines = text.slice(this.#settledLength).split("\n");
    const blocks = parseBlocks(rawLines.map((line) => line.replace(/\r$/, "")), { depth: 0, reuse });
    const trees = [...this.#settled, ...blocks.map(({ tree }) => tree)];
    // Where a block ends depends on the first two lines of the next, and the last line is still growing.
    const open = blocks.findLastIndex(({ start }) => start + 2 < rawLines.length);
    if (open > 0) {
      this.#settled = trees.slice(0, this.#settled.length + open);
      this.#settledLength += rawLines.slice(0, blocks[open].start).join("\n").length + 1;
    }
    return trees;
  }
}

/**
 * @param {string[]} lines
 * @param {Scope} scope
 */
function parseBlocks(lines, scope) {
  const blocks = [];
  for (let start = skipBlank(lines, 0); start < lines.length; ) {
    const { tree, end } = readBlock(lines, start, scope);
    blocks.push({ tree, start });
    start = skipBlank(lines, end);
  }
  return blocks;
}

/** @type {(lines: string[], scope: Scope) => Tree[]} */
const parseNested = (lines, { depth, reuse }) => parseBlocks(lines, { depth: depth + 1, reuse }).map(({ tree }) => tree);

/** @type {(lines: string[], from: number, test: (line: string, at: number) => boolean) => number} */
function skipWhile(lines, from, test) {
  while (from < lines.length && test(lines[from], from)) from++;
  return from;
}

/** @type {(lines: string[], from: number) => number} */
const skipBlank = (lines, from) => skipWhile(lines, from, (line) => line.trim() === "");

/** @type {(line: string) => number} */
const indentOf = (line) => line.search(/[^ ]|$/);

/** @type {(line: string, columns: number) => string} */
const outdent = (line, columns) => line.slice(Math.min(columns, indentOf(line)));

/** @type {(line: string) => boolean} */
const isRule = (line) => RULE.test(line) && line.replaceAll(" ", "").length >= 3;

/** @type {(lines: string[], at: number) => boolean} */
function continuesParagraph(lines, at) {
  const line = lines[at];
  return line.trim() !== "" && !isRule(line) && ![FENCE, HEADING, QUOTE, ITEM].some((start) => start.test(line)) && !tableColumns(lines, at);
}

/** @type {(lines: string[], start: number, scope: Scope) => Block} */
function readBlock(lines, start, scope) {
  const line = lines[start], fence = FENCE.exec(line), heading = HEADING.exec(line);
  if (fence) return readCode(lines, start, fence);
  if (heading) return { tree: branch(`h${heading[1].length}`, parseInline(heading[2].trim()), { dir: "auto" }), end: start + 1 };
  if (isRule(line)) return { tree: branch("hr"), end: start + 1 };
  if (scope.depth < MAX_NESTING && QUOTE.test(line)) return readQuote(lines, start, scope);
  if (scope.depth < MAX_NESTING && ITEM.test(line)) return readList(lines, start, scope);
  const columns = tableColumns(lines, start);
  if (columns) return readTable(lines, start, columns, scope);
  const end = skipWhile(lines, start + 1, (_, at) => continuesParagraph(lines, at));
  return { tree: branch("p", parseInline(lines.slice(start, end).join("\n").trimEnd()), { dir: "auto" }), end };
}

/** @type {(line: string, fence: string[]) => boolean} */
function closesFence(line, [, indent, marks]) {
  return indentOf(line) < indent.length + 4 && line.trim().startsWith(marks) && line.trim().replaceAll(marks[0], "") === "";
}

/** @type {(lines: string[], start: number, fence: string[]) => Block} */
function readCode(lines, start, fence) {
  const [, indent, , language] = fence;
  const end = skipWhile(lines, start + 1, (line) => !closesFence(line, fence));
  const code = lines.slice(start + 1, end).map((line) => outdent(line, indent.length));
  const parts = [];
  for (let from = 0, to = LINES_PER_PART; from < code.length; from = to, to += LINES_PER_PART) {
    parts.push(branch("span", [code.slice(from, to).join("\n") + (to < code.length ? "\n" : "")]));
  }
  const copy = branch("button", ["Copy"], { type: "button", "data-action": "copy-code" });
  const title = branch("div", [branch("span", [language.trim()]), copy], { class: "card-title" });
  return { tree: branch("div", [title, branch("pre", [branch("code", parts)], { tabindex: "0" })], { class: "card" }), end: end + 1 };
}

/** @type {(lines: string[], start: number, scope: Scope) => Block} */
function readQuote(lines, start, scope) {
  const end = skipWhile(lines, start, (line) => QUOTE.test(line));
  return { tree: branch("blockquote", parseNested(lines.slice(start, end).map((line) => line.replace(QUOTE, "")), scope)), end };
}

/**
 * Returns an item's lines without their margin. It is laxer than CommonMark, as models are: the least indent
 * may be less than the margin, and fenced code needs none.
 * @type {(lines: string[], start: number, margin: number, leastIndent: number) => string[]}
 */
function itemBody(lines, start, margin, leastIndent) {
  const body = [lines[start].slice(margin)];
  let fence = FENCE.exec(body[0]);
  for (let at = start + 1; at < lines.length; at++) {
    const line = lines[at], tabbed = line[0] === "\t";
    if (!fence && !tabbed && line.trim() !== "") {
      if (indentOf(line) < leastIndent) break;
      margin = Math.min(margin, indentOf(line));
    }
    const inner = tabbed ? line.slice(1) : outdent(line, margin);
    body.push(inner);
    if (!fence) fence = FENCE.exec(inner);
    else if (closesFence(inner, fence)) fence = null;
  }
  return body;
}

/** @type {(lines: string[], start: number, scope: Scope) => Block} */
function readList(lines, start, scope) {
  const first = ITEM.exec(lines[start])?.[2], items = [];
  let end = start;
  for (let at = start; at < lines.length; at = skipBlank(lines, end)) {
    const item = ITEM.exec(lines[at]);
    if (!item || isRule(lines[at]) || (item[2] === undefined) !== (first === undefined)) break;
    const [mark, indent, number] = item;
    const body = itemBody(lines, at, mark.length, indent.length + 2);
    end = at + body.length;
    // Numbers are shown as written, unless the model numbers every item 1.
    const parse = () => branch("li", parseNested(body, scope), number === undefined || number === "1" ? {} : { value: number });
    items.push(scope.reuse(`item ${scope.depth} ${number} ${body.join("\n")}`, parse));
  }
  return { tree: branch(first === undefined ? "ul" : "ol", items), end };
}

/** @type {(row: string) => string[]} */
const cellsOf = (row) => row.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));

/**
 * Returns the alignment of each column, if a table starts at a line.
 * @type {(lines: string[], at: number) => string[] | undefined}
 */
function tableColumns(lines, at) {
  if (!lines[at].includes("|") || !lines[at + 1]?.includes("|")) return undefined;
  const rules = cellsOf(lines[at + 1]);
  if (!rules.every((rule) => /^:?-+:?$/.test(rule)) || rules.length !== cellsOf(lines[at]).length) return undefined;
  return rules.map((rule) => (!rule.endsWith(":") ? "left" : rule.startsWith(":") ? "center" : "right"));
}

/** @type {(lines: string[], start: number, columns: string[], scope: Scope) => Block} */
function readTable(lines, start, columns, scope) {
  const row = (/** @type {string} */ tag, /** @type {string} */ line) =>
    branch("tr", cellsOf(line).map((cell, i) => branch(tag, parseInline(cell), { class: columns[i] ?? "left" })));
  const end = skipWhile(lines, start + 2, (line) => line.includes("|"));
  const body = branch("tbody", lines.slice(start + 2, end).map((line) => scope.reuse(`row ${columns} ${line}`, () => row("td", line))));
  return { tree: branch("div", [branch("table", [branch("thead", [row("th", lines[start])]), body])], { class: "table" }), end };
}
