// The settings dialog. Saved settings stay in this browser, and are read at each use, so all tabs share them.
import { byId, recall, remember } from "./browser.js";
import { notify } from "./notice.js";
import { redraw } from "./redraw.js";

const settingsDialog = byId("settings", HTMLDialogElement);
const toolsField = byId("tools", HTMLTextAreaElement);
const settingsFields = [byId("system", HTMLTextAreaElement), byId("temperature", HTMLInputElement), toolsField];
/** @type {string[]} What the fields held when the dialog opened. */
let openedWith = [];

export function systemPrompt() {
  return recall("localStorage", "system").trim();
}

/** Returns the fields that the settings add to a request. What is left empty is left to the server. */
export function requestOptions() {
  const temperature = recall("localStorage", "temperature");
  const tools = recall("localStorage", "tools").trim();
  return {
    temperature: temperature === "" ? undefined : Number(temperature),
    tools: tools === "" ? undefined : parseTools(tools),
  };
}

/**
 * Takes one tool or a list: in OpenAI's wrapper, bare, or with the schema named as Anthropic or MCP name it.
 * @param {string} text
 * @returns {object[]}
 */
function parseTools(text) {
  const parsed = JSON.parse(text);
  return [parsed?.tools ?? parsed].flat().map((tool, i) => {
    if (typeof (tool?.function ?? tool)?.name !== "string") throw new Error(`Tool ${i + 1} has no name.`);
    if (tool.function) return tool;
    const { name, description, strict } = tool;
    return { type: "function", function: { name, description, parameters: tool.parameters ?? tool.input_schema ?? tool.inputSchema, strict } };
  });
}

function validateTools() {
  try {
    if (toolsField.value.trim() !== "") parseTools(toolsField.value);
    toolsField.setCustomValidity("");
  } catch (error) {
    toolsField.setCustomValidity(/** @type {Error} */ (error).message);
  }
}

toolsField.addEventListener("input", validateTools);
byId("cancel-settings", HTMLButtonElement).addEventListener("click", () => settingsDialog.close());
byId("open-settings", HTMLButtonElement).addEventListener("click", () => {
  for (const field of settingsFields) field.value = recall("localStorage", field.id);
  openedWith = settingsFields.map(({ value }) => value);
  validateTools();
  settingsDialog.showModal();
});
byId("settings-form", HTMLFormElement).addEventListener("submit", () => {
  // Another tab may have saved the other fields meanwhile.
  const changed = settingsFields.filter(({ value }, i) => value !== openedWith[i]);
  for (const { id, value } of changed) {
    if (!remember("localStorage", id, value)) notify("This browser did not save the settings. They last until you leave the page.");
  }
  redraw();
});
addEventListener("storage", redraw);
