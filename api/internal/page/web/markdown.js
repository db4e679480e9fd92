// The blocks of Markdown, parsed as a reply grows. HTML is not Markdown here: it stays text.
import { parseInline } from "./inline.js";
import { actionButton, branch } from "./tree.js";

/** @import { Tree } from "./tree.js" */
/** @typedef {{tree: Tree, end: number}} Block A block, and the index of the line after it. */
/**
 * @typedef {object} Scope
 * @property {number} depth how many quotes and lists are around a block
 * @property {(source: string, parse: () => Tree) => Tree} reuse parses a source, unless the last parse had it too
 */

const FENCE = /^([ \t]*)(`{3,}(?!`)(?=[^`]*$)|~{3,})(.*)$/s;
const HEADING = /^ {0,3}(#{1,6})[ \t](.*)$/s;
const RULE = /^ {0,3}(?:-[- ]{2,200}|\*[* ]{2,200}|_[_ ]{2,200})$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^([ \t]*)(?:[-*+]|(\d{1,9})[.)])(?: {1,4}|\t|$)/;
const TAB_WIDTH = 4;
const CODE_INDENT = 4;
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
  /** @type {{length: number, trees: Tree[]}} */
  #last = { length: 0, trees: [] };

  /**
   * @param {string} text all that the last call was given, and perhaps more
   * @returns {Tree[]}
   */
  parse(text) {
    if (text.length === this.#last.length) return this.#last.trees;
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
    // What an indented block is depends on the line before it, so parsing never resumes at one.
    const open = blocks.findLastIndex(({ start }) => start + 2 < rawLines.length && !isIndented(rawLines[start]));
    if (open > 0) {
      this.#settled = trees.slice(0, this.#settled.length + open);
      this.#settledLength += rawLines.slice(0, blocks[open].start).join("\n").length + 1;
    }
    this.#last = { length: text.length, trees };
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

/** @type {(line: string) => boolean} */
const isBlank = (line) => line.trim() === "";

/** @type {(lines: string[], from: number) => number} */
const skipBlank = (lines, from) => skipWhile(lines, from, isBlank);

/** @type {(column: number, character: string) => number} */
const columnAfter = (column, character) => column + (character === "\t" ? TAB_WIDTH - (column % TAB_WIDTH) : 1);

/** @type {(text: string) => number} */
const widthOf = (text) => [...text].reduce(columnAfter, 0);

/** @type {(line: string) => number} */
const indentOf = (line) => widthOf(line.slice(0, line.search(/[^ \t]|$/)));

/** @type {(line: string) => boolean} */
const isIndented = (line) => indentOf(line) >= CODE_INDENT;

/** @type {(line: string, columns: number) => string} */
function outdent(line, columns) {
  let at = 0;
  for (let column = 0; column < columns && (line[at] === " " || line[at] === "\t"); at++) column = columnAfter(column, line[at]);
  return line.slice(at);
}

/**
 * Takes as much of a margin from code as all its lines have, so that they keep their indentation against each other.
 * @type {(code: string[], margin: string) => string[]}
 */
function withoutMargin(code, margin) {
  for (const line of code) {
    while (!isBlank(line) && !line.startsWith(margin)) margin = margin.slice(0, -1);
  }
  return code.map((line) => line.slice(margin.length));
}

/** @type {(line: string) => boolean} */
const isRule = (line) => RULE.test(line) && line.replaceAll(" ", "").length >= 3;

/** @type {(lines: string[], at: number) => boolean} */
function continuesParagraph(lines, at) {
  const line = lines[at];
  if (isBlank(line) || isRule(line) || startsItem(lines, at)) return false;
  return ![FENCE, HEADING, QUOTE].some((start) => start.test(line)) && !tableColumns(lines, at);
}

/**
 * Models indent a list right below the line that introduces it. Elsewhere an indented mark is code, such as YAML.
 * @type {(lines: string[], at: number) => boolean}
 */
function startsItem(lines, at) {
  const above = lines[at - 1] ?? "";
  const isIntroduced = !isBlank(above) && !isIndented(above);
  return ITEM.test(lines[at]) && (isIntroduced || !isIndented(lines[at]));
}

/** @type {(lines: string[], start: number, scope: Scope) => Block} */
function readBlock(lines, start, scope) {
  const line = lines[start];
  const fence = FENCE.exec(line);
  const heading = HEADING.exec(line);
  if (fence) return readFencedCode(lines, start, fence);
  if (heading) return { tree: branch(`h${heading[1].length}`, parseInline(heading[2].trim()), { dir: "auto" }), end: start + 1 };
  if (isRule(line)) return { tree: branch("hr"), end: start + 1 };
  if (scope.depth < MAX_NESTING && QUOTE.test(line)) return readQuote(lines, start, scope);
  if (scope.depth < MAX_NESTING && startsItem(lines, start)) return readList(lines, start, scope);
  if (isIndented(line)) return readIndentedCode(lines, start);
  const columns = tableColumns(lines, start);
  if (columns) return readTable(lines, start, columns, scope);
  return readParagraph(lines, start);
}

/** @type {(lines: string[], start: number) => Block} */
function readParagraph(lines, start) {
  const endFrom = (/** @type {number} */ first) => skipWhile(lines, first + 1, (_, at) => continuesParagraph(lines, at));
  let end = endFrom(start);
  // Code without a fence is not cut at its blank lines, where the rest would lose a level of indentation.
  while (isIndented(lines[end - 1])) {
    const next = skipBlank(lines, end);
    if (next === lines.length || !isIndented(lines[next]) || !continuesParagraph(lines, next)) break;
    end = endFrom(next);
  }
  return { tree: branch("p", parseInline(lines.slice(start, end).join("\n").trimEnd()), { dir: "auto" }), end };
}

/**
 * Returns the index of the line that closes a fence, or the number of lines.
 * @type {(lines: string[], start: number, indent: string, marks: string) => number}
 */
function fenceEnd(lines, start, indent, marks) {
  const isFence = (/** @type {string} */ text) => text.startsWith(marks) && text.replaceAll(marks[0], "") === "";
  return skipWhile(lines, start + 1, (line) => !isFence(line.trim()) || indentOf(line) >= widthOf(indent) + CODE_INDENT);
}

/** @type {(lines: string[], start: number, fence: string[]) => Block} */
function readFencedCode(lines, start, [, indent, marks, language]) {
  const end = fenceEnd(lines, start, indent, marks);
  return { tree: codeCard(withoutMargin(lines.slice(start + 1, end), indent), language.trim()), end: end + 1 };
}

/** @type {(lines: string[], start: number) => Block} */
function readIndentedCode(lines, start) {
  let end = skipWhile(lines, start, (line) => isBlank(line) || isIndented(line));
  while (isBlank(lines[end - 1])) end--;
  return { tree: codeCard(lines.slice(start, end).map((line) => outdent(line, CODE_INDENT)), ""), end };
}

/** @type {(code: string[], language: string) => Tree} */
function codeCard(code, language) {
  const parts = [];
  for (let from = 0, to = LINES_PER_PART; from < code.length; from = to, to += LINES_PER_PART) {
    parts.push(branch("span", [code.slice(from, to).join("\n") + (to < code.length ? "\n" : "")]));
  }
  const title = branch("div", [branch("span", [language]), actionButton("copy-code", "Copy")], { class: "card-title" });
  return branch("div", [title, branch("pre", [branch("code", parts)], { tabindex: "0" })], { class: "card" });
}

/** @type {(lines: string[], start: number, scope: Scope) => Block} */
function readQuote(lines, start, scope) {
  const end = skipWhile(lines, start, (line) => QUOTE.test(line));
  return { tree: branch("blockquote", parseNested(lines.slice(start, end).map((line) => line.replace(QUOTE, "")), scope)), end };
}

/**
 * Returns an item's lines without their margin. It is laxer than CommonMark, as models are: the least indent
 * may be less than the margin, and fenced code needs none.
 * @type {(lines: string[], start: number, mark: string) => string[]}
 */
function itemBody(lines, start, mark) {
  const leastIndent = indentOf(mark) + 2;
  let margin = widthOf(mark);
  /** @type {string[]} */
  const body = [];
  for (let at = start; at < lines.length; at = start + body.length) {
    const line = at === start ? mark.replace(/\S/g, " ") + lines[at].slice(mark.length) : lines[at];
    if (at > start && !isBlank(line)) {
      if (indentOf(line) < leastIndent) break;
      margin = Math.min(margin, indentOf(line));
    }
    const inner = outdent(line, margin);
    body.push(inner);
    const fence = FENCE.exec(line);
    if (!fence) continue;
    const end = fenceEnd(lines, at, fence[1], fence[2]);
    for (const code of withoutMargin(lines.slice(at + 1, end), line.slice(0, -inner.length))) body.push(code);
    if (end < lines.length) body.push(outdent(lines[end], margin));
  }
  return body;
}

/** @type {(lines: string[], start: number, scope: Scope) => Block} */
function readList(lines, start, scope) {
  const first = ITEM.exec(lines[start])?.[2];
  const items = [];
  let allOnes = true;
  let end = start;
  for (let at = start; at < lines.length; at = skipBlank(lines, end)) {
    const item = ITEM.exec(lines[at]);
    if (!item || isRule(lines[at]) || (item[2] === undefined) !== (first === undefined)) break;
    const [mark, , number] = item;
    const body = itemBody(lines, at, mark);
    end = at + body.length;
    // Numbers are shown as written, unless the model numbers every item 1.
    allOnes &&= number === "1";
    const value = allOnes ? undefined : number;
    const parse = () => branch("li", parseNested(body, scope), value ? { value } : {});
    items.push(scope.reuse(`item ${scope.depth} ${value} ${body.join("\n")}`, parse));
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
