// Markdown within a block: emphasis, code and links, in one pass. Whatever is not understood stays text.
// Where a mark may as well belong to code or a path, it stays too. So underscores never emphasise: see __init__.py.
import { branch } from "./tree.js";

/** @import { Tree } from "./tree.js" */

const INLINE_MARK = /\\[*_`~#$|]|`+|\*+|~+|!?\[|\]|<(?:https?:\/\/|mailto:)[^\s<>]+>|\bhttps?:\/\/[^\s<>"`\u3000-\u303f\uff00-\uff65]{1,2000}/g;
const LINK_TARGET = /\( ?((?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?: "[^"\n]{0,200}")? ?\)/y;
const MAX_OPEN_SPANS = 16;
/** @type {Record<string, string | undefined>} */
const EMPHASIS = { "*": "em", "**": "strong", "~~": "del" };
/** Matches the text before a backslash that belongs to a Windows path. */
const WINDOWS_PATH = /(?:\b[a-z]:|[.%\\]|\\[a-z\d.]\S*)$/i;
const MAX_PATH = 260;

/**
 * @param {string} text
 * @returns {Tree[]}
 */
export function parseInline(text) {
  return new InlineParser(text).parse();
}

/**
 * Returns a link, or nothing if the address is not a whole http, https or mailto URL.
 * @param {string} address
 * @param {Tree[]} label
 */
function safeLink(address, label) {
  if (!/^(https?:\/\/|mailto:)/i.test(address) || !URL.canParse(address)) return undefined;
  const href = new URL(address).href;
  return branch("a", label, { href, title: href, target: "_blank", rel: "noopener noreferrer" });
}

/** @type {(before: string, run: string, after: string) => boolean} Tells whether stars stand as they do in a file pattern. */
function isWildcard(before, run, after) {
  const followsSeparator = /[/\\]/.test(before);
  const precedesSeparator = /[/\\._]/.test(after);
  return run === "*" ? followsSeparator || precedesSeparator : followsSeparator && precedesSeparator;
}

class InlineParser {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
    this.at = 0;
    /** @type {{mark: string, children: Tree[]}[]} The root, and the spans that wait for their closing marks. */
    this.open = [{ mark: "", children: [] }];
  }

  parse() {
    for (;;) {
      INLINE_MARK.lastIndex = this.at;
      const match = INLINE_MARK.exec(this.text);
      this.add(this.text.slice(this.at, match?.index));
      if (!match) break;
      this.at = match.index + match[0].length;
      this.read(match[0]);
    }
    this.abandonAbove(0);
    return this.open[0].children;
  }

  /** @param {string} mark */
  read(mark) {
    switch (mark[0]) {
      case "\\": return this.escape(mark[1]);
      case "`": return this.code(mark);
      case "!": case "[": return this.begin(mark);
      case "]": return this.endLink();
      case "<": return this.add(safeLink(mark.slice(1, -1), [mark.slice(1, -1)]) ?? mark);
      case "h": return this.bareLink(mark);
      default: return this.emphasis(mark);
    }
  }

  /** @param {Tree} tree */
  add(tree) {
    const { children } = this.open[this.open.length - 1];
    const last = children.at(-1);
    if (typeof tree === "string" && typeof last === "string") children[children.length - 1] = last + tree;
    else if (tree !== "") children.push(tree);
  }

  /** @param {string} mark */
  begin(mark) {
    if (this.open.length > MAX_OPEN_SPANS) this.add(mark);
    else this.open.push({ mark, children: [] });
  }

  /**
   * Turns the spans that are open inside one back into text.
   * @param {number} depth
   */
  abandonAbove(depth) {
    for (const { mark, children } of this.open.splice(depth + 1)) {
      for (const tree of [mark, ...children]) this.add(tree);
    }
  }

  /** @param {string} escaped the character after a backslash */
  escape(escaped) {
    const backslash = this.at - 2;
    if (!WINDOWS_PATH.test(this.text.slice(Math.max(0, backslash - MAX_PATH), backslash))) return this.add(escaped);
    this.add("\\");
    this.at--;
  }

  /** @param {string} ticks */
  code(ticks) {
    const closing = new RegExp(`(?<!\`)${ticks}(?!\`)`, "g");
    closing.lastIndex = this.at;
    const end = ticks.length <= MAX_OPEN_SPANS ? closing.exec(this.text)?.index : undefined;
    if (end === undefined) return this.add(ticks);
    this.add(branch("code", [this.text.slice(this.at, end).replace(/^ (.+) $/, "$1")]));
    this.at = end + ticks.length;
  }

  /** @param {string} run */
  emphasis(run) {
    const before = this.text[this.at - run.length - 1] ?? " ";
    const after = this.text[this.at] ?? " ";
    const word = /[a-z\d]/i;
    // Unlike CommonMark, 2*3*4 keeps its stars.
    if (word.test(before) && word.test(after)) return this.add(run === "**" ? this.endEmphasis(run) : run);
    if (run.length > 3) return this.add(run);
    const opensWord = /[\p{P}\p{S}]/u.test(before) && word.test(after) && this.open.at(-1)?.mark !== run;
    if (/[^\s([{]/.test(before) && !opensWord && !this.endsGlob(before)) run = this.endEmphasis(run);
    const marks = run.length === 3 ? [run[0], run.slice(1)] : [run];
    const isProduct = run === "*" && /[)\]]/.test(before); // as in a[i]*b[j]*c
    const isCode = word.test(before) || isProduct || isWildcard(before, run, after);
    const opens = /\S/.test(after) && marks.every((mark) => EMPHASIS[mark]) && !isCode;
    if (opens) marks.forEach((mark) => this.begin(mark));
    else this.add(run);
  }

  /**
   * Tells whether the open span begins and ends with a slash, as between the stars of a pattern for folders.
   * @param {string} last its last character
   */
  endsGlob(last) {
    const [first] = this.open[this.open.length - 1].children;
    return last === "/" && typeof first === "string" && first.startsWith("/");
  }

  /**
   * Closes what a run of marks can close, and returns the rest of the run.
   * @param {string} run
   * @returns {string}
   */
  endEmphasis(run) {
    const depth = this.open.findLastIndex(({ mark }) => mark === run || (run.length === 3 && run.startsWith(mark)));
    if (depth < 1) return run;
    this.abandonAbove(depth);
    const [{ mark, children }] = this.open.splice(depth);
    this.add(branch(EMPHASIS[mark] ?? "span", children));
    return this.endEmphasis(run.slice(mark.length));
  }

  openLink() {
    return this.open.findLastIndex(({ mark }) => mark.endsWith("["));
  }

  /** An image becomes a link to it, so nothing is fetched. */
  endLink() {
    const depth = this.openLink();
    if (depth < 0) return this.add("]");
    this.abandonAbove(depth);
    LINK_TARGET.lastIndex = this.at;
    const target = LINK_TARGET.exec(this.text);
    const label = this.open[depth].children;
    const link = target && safeLink(target[1], label.length > 0 ? label : [target[1]]);
    if (link) {
      this.open.pop();
      this.at += target[0].length;
    }
    // Links do not nest, so the brackets still open around a link are text.
    while (link && this.openLink() > 0) this.abandonAbove(this.openLink() - 1);
    if (!link) this.abandonAbove(depth - 1);
    this.add(link ?? "]");
  }

  /** @param {string} found an address, and perhaps the punctuation after it */
  bareLink(found) {
    const trailing = found.includes("(") ? ".,;:!?'*_~" : ".,;:!?'*_~)";
    let address = this.openLink() > 0 ? found.split("]")[0] : found;
    while (trailing.includes(address[address.length - 1])) address = address.slice(0, -1);
    this.at -= found.length - address.length;
    this.add((this.openLink() < 0 && safeLink(address, [address])) || address);
  }
}
