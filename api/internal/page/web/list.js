// How the list of chats looks.
import { byId } from "./browser.js";
import { listedChats, openChat, storeError } from "./library.js";
import { actionButton, branch, render } from "./tree.js";

/** @import { Chat } from "./chat.js" */
/** @import { Tree } from "./tree.js" */

const chatsDrawer = byId("chats", HTMLElement);
const unsavedBanner = byId("unsaved", HTMLElement);

export function drawList() {
  render(byId("chat-list", HTMLElement), listedChats().map(chatRow));
  const error = storeError();
  const isFull = error instanceof DOMException && error.name === "QuotaExceededError";
  const cause = isFull ? "This browser’s storage is full: delete a chat to make room." : "This browser’s storage is blocked or failing.";
  unsavedBanner.hidden = !error;
  render(unsavedBanner, error ? [`${cause} What is not saved lasts until you leave the page.`] : []);
}

/** @type {(chat: Chat) => Tree} */
function chatRow(chat) {
  const { id, summary: { title } } = chat;
  if (chat.deleted) {
    const undo = actionButton("restore-chat", "Undo", { "data-id": id, "aria-label": `Undo deleting ${title}` });
    return branch("li", [branch("del", [title], { dir: "auto" }), undo]);
  }
  return branch("li", [
    branch("a", [chat.writing ? branch("small", ["Replying · "]) : "", title], {
      href: `#${id}`, title, dir: "auto", ...(chat === openChat && { "aria-current": "page" }),
    }),
    actionButton("delete-chat", "×", { "data-id": id, "aria-label": `Delete ${title}`, title: "Delete" }),
  ]);
}

chatsDrawer.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("a")) chatsDrawer.togglePopover(false);
});
