// Takes pictures into the draft by paste, drop and button. They are sent as they are, byte for byte.
import { byId, newId } from "./browser.js";
import { openChat } from "./library.js";
import { modelSees } from "./models.js";
import { notify } from "./notice.js";
import { MAX_REQUEST_MIB } from "./server.js";

/** @import { Chat } from "./chat.js" */
/** @import { Picture } from "./messages.js" */

const PICTURE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const BASE64_GROWTH = 4 / 3;
const fileChooser = byId("picture-files", HTMLInputElement);

/**
 * Returns the pictures that a request would carry if a draft were sent.
 * @type {(chat: Chat, place: string) => Picture[]}
 */
export function picturesToSend(chat, place) {
  const prompts = chat.answeredPath.filter((message) => message.kind === "prompt");
  return [...prompts, chat.draft(place)].flatMap((input) => chat.picturesOf(input));
}

/** @type {(file: File) => Promise<string>} */
const dataURLOf = (file) => new Promise((resolve, reject) => {
  const reader = new FileReader();
  reader.onload = () => resolve(String(reader.result));
  reader.onerror = () => reject(reader.error);
  reader.readAsDataURL(file);
});

/**
 * Returns why a file was not attached, or "" if it was.
 * @type {(chat: Chat, place: string, file: File) => Promise<string>}
 */
async function attachFile(chat, place, file) {
  if (!PICTURE_TYPES.includes(file.type)) return `${file.name} is not a PNG, JPEG, GIF or WebP picture.`;
  const bytes = picturesToSend(chat, place).reduce((sum, { url }) => sum + url.length, file.size * BASE64_GROWTH);
  if (bytes > MAX_REQUEST_MIB * 2 ** 20) return `${file.name} does not fit: a request holds ${MAX_REQUEST_MIB} MiB, with all of the chat’s pictures.`;
  try {
    (await createImageBitmap(file)).close();
    chat.attach(place, { kind: "picture", id: newId(), name: file.name, url: await dataURLOf(file) });
    return "";
  } catch {
    return `${file.name} cannot be read as a picture.`;
  }
}

/** @param {File[]} files */
async function attachFiles(files) {
  if (!modelSees()) return notify("This model does not see pictures.");
  // The user may go elsewhere while the files are read.
  const chat = openChat;
  const place = chat.messagePlace;
  const refusals = [];
  for (const file of files) refusals.push(await attachFile(chat, place, file));
  notify(refusals.filter(Boolean).join(" "));
}

fileChooser.accept = PICTURE_TYPES.join();
byId("attach", HTMLButtonElement).addEventListener("click", () => fileChooser.click());
fileChooser.addEventListener("change", () => {
  attachFiles([...(fileChooser.files ?? [])]);
  fileChooser.value = ""; // so that the same file can be chosen again
});
byId("message", HTMLTextAreaElement).addEventListener("paste", ({ clipboardData }) => {
  // Office programs put a picture of the copied text beside it. The text is pasted in any case.
  const wanted = modelSees() || !clipboardData?.getData("text/plain");
  if (clipboardData?.files.length && wanted) attachFiles([...clipboardData.files]);
});
// Left to itself, the browser would replace the page with a dropped file.
addEventListener("dragover", (event) => {
  if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
});
addEventListener("drop", (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  attachFiles([...event.dataTransfer.files]);
});
