// Scenarios about the kinds of models: several, those that see, and those that do not chat.
import assert from "node:assert/strict";
import { answer, button, CHAT_ROUTE, composer, contents, GREETING, last, picker, reload, reopen, say, send } from "./user.mjs";

/** @import { Page } from "playwright-core" */
/** @import { Scenario } from "./user.mjs" */

/** @type {Scenario} */
async function picking({ page, sent }) {
  assert.equal(await say(page, "first"), GREETING);
  assert.deepEqual(await page.locator("option:disabled").allTextContents(), ["embedder (embedding)"]);
  await button(page, "New chat").click();
  await picker(page).selectOption("other");
  assert.equal(await say(page, "second"), "Another voice.");
  await reload(page);
  await reopen(page, "first");
  assert.equal(await picker(page).inputValue(), "scripted");
  await picker(page).selectOption("other");
  assert.match(await last(page, ".figures").innerText(), /^scripted · /);
  await button(page, "New chat").click();
  await say(page, "third");
  assert.deepEqual(sent.map(({ model }) => model), ["scripted", "other", "other"]);
}

/** Makes the model "scripted", which reads only text, pass for one that sees. */
async function lendSight(/** @type {Page} */ page) {
  await page.route("**/v1/models", async (route) => {
    const json = await (await route.fetch()).json();
    json.data.find((/** @type {{id: string}} */ { id }) => id === "scripted").architecture = { input_modalities: ["text", "image"] };
    await route.fulfill({ json });
  });
  await page.route(CHAT_ROUTE, (route) => route.continue({ postData: { ...route.request().postDataJSON(), messages: [{ role: "user", content: "Hi" }] } }));
  await reload(page);
}

/** @type {(page: Page, mimeType: string) => Promise<{url: string, file: {name: string, mimeType: string, buffer: Buffer}}>} */
async function paint(page, mimeType) {
  const url = await page.evaluate((type) => Object.assign(document.createElement("canvas"), { width: 30, height: 20 }).toDataURL(type), mimeType);
  return { url, file: { name: mimeType.replace("/", "."), mimeType, buffer: Buffer.from(url.split(",")[1], "base64") } };
}

/** @type {(page: Page, how: "paste" | "drop", file: {name: string, mimeType: string, buffer: Buffer}) => Promise<boolean>} Tells whether the page took the event. */
function handOver(page, how, { name, mimeType, buffer }) {
  return composer(page).evaluate((field, { how, name, mimeType, bytes }) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], name, { type: mimeType }));
    const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
    return !field.dispatchEvent(how === "paste" ? new ClipboardEvent(how, options) : new DragEvent(how, options));
  }, { how, name, mimeType, bytes: [...buffer] });
}

/** @type {Scenario} */
async function pictures({ page, sent }) {
  await lendSight(page);
  const [png, jpeg, webp] = await Promise.all(["image/png", "image/jpeg", "image/webp"].map((type) => paint(page, type)));
  const part = (/** @type {{url: string}} */ { url }) => ({ type: "image_url", image_url: { url } });
  await handOver(page, "paste", png.file);
  await page.getByAltText("image.png").waitFor();
  assert.equal(await handOver(page, "drop", jpeg.file), true);
  await page.getByAltText("image.jpeg").waitFor();
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Add pictures").click()]);
  await chooser.setFiles([
    webp.file,
    { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("words") },
    { name: "cut.png", mimeType: "image/png", buffer: png.file.buffer.subarray(0, 20) },
    { name: "huge.png", mimeType: "image/png", buffer: Buffer.alloc(24 << 20) },
  ]);
  assert.match(await page.getByRole("alert").innerText(), /^notes.txt is not a PNG.* cut.png cannot be read.* huge.png does not fit/);
  await reload(page);
  await say(page, "What are these?");
  const first = [part(png), part(jpeg), part(webp), { type: "text", text: "What are these?" }];
  assert.deepEqual(contents(sent[0]), [first]);

  await button(page, "Edit").click();
  await button(page, "Remove image.jpeg").click();
  await button(page, "Send").click();
  await answer(page);
  assert.deepEqual(contents(sent[1]), [first.toSpliced(1, 1)]);
  await button(page, "Previous version of the message").click();
  await reload(page);
  const widths = await last(page, "img").evaluateAll((/** @type {HTMLImageElement[]} */ images) => Promise.all(images.map(async (image) => {
    await image.decode();
    return image.naturalWidth;
  })));
  assert.deepEqual(widths, [30, 30, 30]);

  await handOver(page, "paste", webp.file);
  await button(page, "Remove image.webp").waitFor();
  await picker(page).selectOption("other");
  await page.getByText("This model does not see the pictures in this chat.").waitFor();
  assert.equal(await button(page, "Add pictures").count(), 0);
  await send(page, "");
  await page.getByText("Remove the pictures, or pick a model that sees.").waitFor();
  await handOver(page, "drop", png.file);
  await page.getByText("This model does not see pictures.").waitFor();
  await picker(page).selectOption("scripted");
  await say(page, "");
  assert.deepEqual(contents(sent[2]), [first, GREETING, [part(webp)]]);

  // The server itself now gets the pictures, and a model that reads only text goes on with the chat.
  await page.unroute(CHAT_ROUTE);
  await picker(page).selectOption("other");
  assert.equal(await say(page, "And now?"), "Another voice.");
  assert.deepEqual(contents(sent[3]), [first, GREETING, [part(webp)], GREETING, "And now?"]);
}

/** @type {(route: string) => Scenario} */
const noChat = (route) => async ({ page }) => {
  await page.getByRole("heading", { name: "This model does not chat" }).waitFor();
  assert.match(await page.locator("#welcome").innerText(), new RegExp(`Send requests to ${route},`));
  assert.equal(await composer(page).isVisible(), false);
};

export const modelScenarios = { picking, pictures, embedder: noChat("/v1/embeddings"), reranker: noChat("/v1/rerank") };
