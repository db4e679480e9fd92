// The settings dialog. Saved settings stay in this browser.
import { byId, recall, remember } from "./browser.js";

const settingsDialog = byId("settings", HTMLDialogElement);
const toolsField = byId("tools", HTMLTextAreaElement);
const settingsFields = [byId("system", HTMLTextAreaElement), byId("temperature", HTMLInputElement), toolsField];
const saved = Object.fromEntries(settingsFields.map(({ id }) => [id, recall("localStorage", id)]));

/** Returns what the settings add to a request. What is left empty is left to the server. */
export function currentSettings() {
  return {
    system: saved.system.trim(),
    temperature: saved.temperature === "" ? undefined : Number(saved.temperature),
    tools: saved.tools.trim() === "" ? undefined : parseTools(saved.tools),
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
  for (const field of settingsFields) field.value = saved[field.id];
  validateTools();
  settingsDialog.showModal();
});
byId("settings-form", HTMLFormElement).addEventListener("submit", () => {
  for (const { id, value } of settingsFields) {
    saved[id] = value;
    remember("localStorage", id, value);
  }
});
