// Tests of the page's Markdown, which needs no browser.
import assert from "node:assert/strict";
import { test } from "node:test";
import { MarkdownStream } from "../../../../api/internal/page/web/markdown.js";

/** @import { Branch, Tree } from "../../../../api/internal/page/web/tree.js" */

const parse = (/** @type {string} */ text) => new MarkdownStream().parse(text);

/** @type {(trees: Tree[]) => string} Spells trees as tag{children}, with a link's address or an item's number. */
const spell = (trees) => trees.map((tree) => {
  if (typeof tree === "string") return tree;
  const detail = tree.attributes.href ?? tree.attributes.value;
  return `${tree.tag}${detail ? `=${detail}` : ""}{${spell(tree.children)}}`;
}).join("");

const card = (/** @type {string} */ language, /** @type {string} */ code) => `div{div{span{${language}}button{Copy}}pre{code{span{${code}}}}}`;

const CASES = [
  ["a\nb\n\nc", "p{a\nb}p{c}"],
  ["# C#\r\n#no\r\n---", "h1{C#}p{#no}hr{}"],
  ["***a*** **b *c*** *d **e** f* ~~g~~", "p{em{strong{a}} strong{b em{c}} em{d strong{e} f} del{g}}"],
  ['**Note:**text, **"quoted"** and *a* (*b*)', 'p{strong{Note:}text, strong{"quoted"} and em{a} (em{b})}'],
  ["**un**able", "p{strong{un}able}"],
  ["这是**粗体**字", "p{这是strong{粗体}字}"],
  ...["2*3*4, a * b * c, snake_case_name", "2**3 and 4**5", "**open [x `y", "~5 to ~7", "a[0](1) &amp; <b>"].map((text) => [text, `p{${text}}`]),
  ["\\*a\\* `*b*` `` ` `` C:\\dir", "p{*a* code{*b*} code{`} C:\\dir}"],
  ["\\(x\\) and \\[y\\]", "p{\\(x\\) and \\[y\\]}"],
  ["[**a**](https://x.test/a_(b))", "p{a=https://x.test/a_(b){strong{a}}}"],
  ["[https://x.test/](https://y.test/)", "p{a=https://y.test/{https://x.test/}}"],
  ["(see **https://x.test/a_b_c**). <mailto:a@x.test>", "p{(see strong{a=https://x.test/a_b_c{https://x.test/a_b_c}}). a=mailto:a@x.test{mailto:a@x.test}}"],
  ...["JavaScript:a", "java\tscript:a", "data:,a", "//x.test", "file:///a", "blob:a"].map((to) => [`[a](${to})`, `p{[a](${to})}`]),
  ["Steps:\n1. a\n\n  - b\n    - c\n5) d\n- e", "p{Steps:}ol{li{p{a}ul{li{p{b}ul{li{p{c}}}}}}li=5{p{d}}}ul{li{p{e}}}"],
  ["1. a\n   ```sh\n   ls\n\n     -l\n   ```\n2. b", `ol{li{p{a}${card("sh", "ls\n\n  -l")}}li=2{p{b}}}`],
  ["1. a\n   ```sh\nls\n   ```\nb", `ol{li{p{a}${card("sh", "ls")}}}p{b}`],
  ["1. ```sh\n   ls\n   ```\nb", `ol{li{${card("sh", "ls")}}}p{b}`],
  ["Steps:\n    - a\n    - b\n\n        more", "p{Steps:}ul{li{p{a}}li{p{b}p{  more}}}"],
  ["1. a\n1. b", "ol{li{p{a}}li{p{b}}}"],
  ["1. a\n2. b\n\n1. c", "ol{li{p{a}}li=2{p{b}}li=1{p{c}}}"],
  ["Run:\n\n    - name: a\n      run: b", `p{Run:}${card("", "- name: a\n  run: b")}`],
  ["-\ta\n\t- b\n-\n- c", "ul{li{p{a}ul{li{p{b}}}}li{}li{p{c}}}"],
  ["````md\n```\n# a\n```\n````\nb", `${card("md", "```\n# a\n```")}p{b}`],
  ["```\n*open", card("", "*open")],
  ["> a\n> > b\n\nc", "blockquote{p{a}blockquote{p{b}}}p{c}"],
  ["x\na | b\n-|:-:\n`1\\|2` | 3 | extra\ny", "p{x}div{table{thead{tr{th{a}th{b}}}tbody{tr{td{code{1|2}}td{3}td{extra}}}}}p{y}"],
];

test("Markdown becomes the right tree", () => {
  for (const [text, wanted] of CASES) assert.equal(spell(parse(text)), wanted, JSON.stringify(text));
});

test("paths and code in a sentence arrive as written", () => {
  for (const text of [
    "__init__.py and pkg/__main__.py", 'if __name__ == "__main__":', "_private, class_ and /a/_b_/c",
    "src/*.js and lib/*.js", "*.py, *.* and *_test.go or test_*", "**/*.go and a/**/b/**/c", "**/node_modules/**", "logs/*old*", "~/a and ~/b",
    "f(*args, **kwargs)", "f(*a) + g(*b)", "(char*)p, (int*)q", "/* a */ b /* c */", "a[i]*b[j]*c", "(a+b)*c*(d+e)",
    "Code:\n    /**\n     * a\n     */",
    "C:\\_work\\.git\\*.txt", "\\\\host\\c$\\_a", "..\\_build and %TEMP%\\~a", "^\\d+\\.\\d+\\\\$",
    "def f():\n    a = 1\n\n    if a:\n\t\treturn  a",
  ]) assert.equal(spell(parse(text)), `p{${text}}`);
});

test("a path can still be emphasised, and a mark escaped", () => {
  for (const path of ["/etc/hosts", ".env", "src/", "__init__.py", "C:\\dir\\"]) assert.equal(spell(parse(`**${path}**`)), `p{strong{${path}}}`);
  assert.equal(spell(parse("**a**/**b** a\\_b\\_c \\$5")), "p{strong{a}/strong{b} a_b_c $5}");
});

test("code keeps its tabs and indentation wherever it stands", () => {
  const code = "all:\n\tcc *.c\n\n  # two\n    - __four__\n\t\t> tabs ";
  const indented = (/** @type {string} */ margin, /** @type {string} */ text) => text.replace(/^(?=.)/gm, margin);
  const fenced = `~~~\n${code}\n~~~`;
  const shown = card("", code);
  for (const [text, wanted] of [
    [fenced, shown],
    [`a\n\n${indented("    ", code)}\n\nb`, `p{a}${shown}p{b}`],
    [indented("\t", code), shown],
    [fenced.replace(/^/gm, "> "), `blockquote{${shown}}`],
    [`- a\n\n${indented("      ", code)}\n- b`, `ul{li{p{a}${shown}}li{p{b}}}`],
    ...["  ", "   ", "    ", "\t"].flatMap((margin) => [
      [`1. a\n${indented(margin, fenced)}\n2. b`, `ol{li{p{a}${shown}}li=2{p{b}}}`],
      [`1. a\n${margin}~~~\n${code}\n${margin}~~~\n2. b`, `ol{li{p{a}${shown}}li=2{p{b}}}`],
      [`- a\n${margin}- b\n${indented(margin + margin, fenced)}\n- c`, `ul{li{p{a}ul{li{p{b}${shown}}}}li{p{c}}}`],
    ]),
  ]) assert.equal(spell(parse(text)), wanted, JSON.stringify(text));
});

test("a stream shows what the whole text does, and loses no character of a word", () => {
  const parts = ["\n", "\n", "\n\n", "\r\n", " ", "  ", "    ", "\t", "- ", "1. ", "2", "> ", "# ", "```", "`", "|", "|-|", "|é|\n|-|\n", "---", "*", "**", "_", "~~", "[", "]", "![", "(https://x.test)", "\\", "é", "é"];
  let seed = 1;
  const random = (/** @type {number} */ below) => (seed = (seed * 48271) % 2147483647) % below;
  for (let round = 0; round < 200; round++) {
    const whole = Array.from({ length: 40 }, () => parts[random(parts.length)]).join(""), stream = new MarkdownStream();
    for (let end = 1; end <= whole.length; end += 1 + random(3)) {
      const text = whole.slice(0, end);
      assert.equal(spell(stream.parse(text)), spell(parse(text)), JSON.stringify(text));
    }
    assert.equal(spell(parse(whole)).split("é").length, whole.split("é").length, JSON.stringify(whole));
  }
});

test("finished blocks are not parsed again", () => {
  const stream = new MarkdownStream(), text = "a\n\nb\n\nc\n\n";
  assert.equal(stream.parse(text)[1], stream.parse(`${text}d`)[1]);
});

test("nor are the finished items of a list", () => {
  const stream = new MarkdownStream();
  const firstItem = (/** @type {string} */ text) => /** @type {Branch} */ (stream.parse(text)[0]).children[0];
  assert.equal(firstItem("- a\n- b"), firstItem("- a\n- bc"));
});

test("a model that repeats itself cannot nest without bound", () => {
  /** @type {(trees: Tree[]) => number} */
  const depth = (trees) => trees.reduce((most, tree) => Math.max(most, typeof tree === "string" ? 0 : 1 + depth(tree.children)), 0);
  for (const mark of ["> ", "- x\n ", "1. ", "*a ", "[", "`", "![a](", "**a *b "]) {
    assert.ok(depth(parse(`${mark.repeat(5000)}a${" a*".repeat(5000)}`)) < 50, mark);
  }
});
