/** Inputs for a JSON Schema. The runtime has the last word on what is valid. */

import { html, nothing, type TemplateResult } from "lit";
import type { Translate } from "./strings/locale.ts";
import { asText, humanizeIdentifier } from "./values.ts";

export interface Field {
  $ref?: string;
  $defs?: Record<string, Field>;
  anyOf?: Field[];
  type?: string;
  format?: string;
  title?: string;
  const?: unknown;
  enum?: unknown[];
  default?: unknown;
  /** The field has a default that the schema cannot state. */
  "x-default-factory"?: boolean;
  description?: string;
  items?: Field;
  properties?: Record<string, Field>;
  required?: string[];
}

export interface Control {
  view: TemplateResult;
  read(form: FormData): unknown;
}

/** Whether a field may be left blank, and what it then submits. `undefined` omits the field. */
interface BlankRule {
  allowed: boolean;
  value?: unknown;
}

const MAX_DEPTH = 4;
const JSON_STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;
const INPUT_TYPES = new Map([
  ["date", "date"],
  ["time", "time"],
  ["email", "email"],
  ["uri", "url"],
  ["password", "password"],
]);

export function schemaForm(root: Field, label: string, t: Translate): Control {
  let named = 0;

  function resolved(given: Field): Field {
    const options = given.anyOf?.filter(({ type }) => type !== "null") ?? [given];
    const only = options.length === 1 ? (options[0] as Field) : {};
    return root.$defs?.[only.$ref?.split("/").pop() ?? ""] ?? only;
  }

  /** `preset` is the initial value: the field's default, or its part of an object's default. */
  function control(
    given: Field,
    label: string,
    required: boolean,
    preset: unknown,
    depth: number,
  ): Control {
    const field = resolved(given);
    const name = `field-${named++}`;
    const blank = getBlankRule(given, field, required);
    // An object that may be absent is one JSON input, since a group cannot be blank.
    const isGroup = required || !blank.allowed;
    if (field.properties && isGroup && depth < MAX_DEPTH) return group(field, label, preset, depth);
    const several = field.type === "array" && resolved(field.items ?? {}).enum;
    if (several) return checklist(name, label, several, preset);
    // A box that is not ticked could not tell "no" from no answer.
    const choices =
      field.enum ??
      ("const" in field ? [field.const] : field.type === "boolean" && given.anyOf && [true, false]);
    if (choices) return select(name, label, choices, blank, preset, t);
    if (field.type === "boolean") {
      return {
        view: tickBox(name, "on", label, preset === true),
        read: (form) => form.has(name),
      };
    }
    return textInput(name, label, field, blank, preset);
  }

  function group(
    { properties = {}, required = [] }: Field,
    label: string,
    preset: unknown,
    depth: number,
  ): Control {
    const presets = new Map(Object.entries(preset ?? {}));
    const parts = Object.entries(properties).map(([key, field]) => {
      const title = field.description ?? field.title ?? humanizeIdentifier(key);
      const initial = presets.has(key) ? presets.get(key) : field.default;
      return { key, ...control(field, title, required.includes(key), initial, depth + 1) };
    });
    const views = parts.map(({ view }) => view);
    return {
      view: depth ? fieldset(label, views) : html`${views}`,
      read: (form) =>
        Object.fromEntries(
          parts
            .map(({ key, read }) => [key, read(form)])
            .filter(([, value]) => value !== undefined),
        ),
    };
  }

  return control(root, label, true, root.default, 0);
}

/** A blank field is omitted only if the runtime would not put a default in its place. */
function getBlankRule(given: Field, field: Field, required: boolean): BlankRule {
  const hasDefault = (given.default ?? null) !== null || given["x-default-factory"];
  if (!required && !hasDefault) return { allowed: true, value: undefined };
  const types = [field, ...(given.anyOf ?? [])].map(({ type }) => type);
  if (types.includes("null") || field.enum?.includes(null)) return { allowed: true, value: null };
  if (field.enum || "const" in field || field.properties) return { allowed: false };
  if (field.type === "array") return { allowed: true, value: [] };
  if (field.type === "object") return { allowed: true, value: {} };
  return { allowed: !required && types.includes("string"), value: "" };
}

function fieldset(label: string, views: TemplateResult[]): TemplateResult {
  return html`<div class="stack" role="group" aria-label=${label}><strong>${label}</strong>${views}</div>`;
}

function tickBox(name: string, value: string, label: string, checked: boolean): TemplateResult {
  return html`<label class="row"><input type="checkbox" name=${name} value=${value} ?checked=${checked}>${label}</label>`;
}

function checklist(name: string, label: string, choices: unknown[], preset: unknown): Control {
  const boxes = choices.map((choice, index) =>
    tickBox(name, `${index}`, asText(choice), Array.isArray(preset) && preset.includes(choice)),
  );
  return {
    view: fieldset(label, boxes),
    read: (form) => form.getAll(name).map((index) => choices[Number(index)]),
  };
}

function select(
  name: string,
  label: string,
  choices: unknown[],
  blank: BlankRule,
  preset: unknown,
  t: Translate,
): Control {
  const options = choices.map((choice, index) => {
    const text = typeof choice === "boolean" ? t(choice ? "yes" : "no") : asText(choice);
    return html`<option value=${index} ?selected=${choice === preset}>${text}</option>`;
  });
  return {
    view: html`<label class="field"><span class="note">${label}</span>
      <select name=${name} ?required=${!blank.allowed}><option value=""></option>${options}</select>
    </label>`,
    read: (form) => (form.get(name) ? choices[Number(form.get(name))] : blank.value),
  };
}

function textInput(
  name: string,
  label: string,
  { type, format = "" }: Field,
  blank: BlankRule,
  preset: unknown,
): Control {
  const numeric = type === "integer" || type === "number";
  const example = type === "array" ? '["a", "b"]' : type === "object" ? '{"a": 1}' : nothing;
  const initial = asText(preset ?? "");
  // An <input> would remove the line breaks.
  const input = initial.includes("\n")
    ? html`<textarea name=${name} ?required=${!blank.allowed} .defaultValue=${initial}></textarea>`
    : html`<input name=${name} type=${INPUT_TYPES.get(format) ?? "text"} ?required=${!blank.allowed}
        autocomplete="off" placeholder=${example} value=${initial}>`;
  return {
    view: html`<label class="field"><span class="note">${label}</span>${input}</label>`,
    read(form) {
      const text = String(form.get(name));
      if (!text) return blank.value;
      // A number goes as text, which the runtime reads exactly.
      return numeric || type === "string" ? text : parsedLoosely(text);
    },
  };
}

function parsedLoosely(text: string): unknown {
  try {
    // JSON.parse would round an integer past 2^53, so it is quoted first.
    const exact = text.replace(JSON_STRING_OR_NUMBER, (token) =>
      Math.abs(Number(token)) > Number.MAX_SAFE_INTEGER && /^-?\d+$/.test(token)
        ? `"${token}"`
        : token,
    );
    return JSON.parse(exact);
  } catch {
    return text;
  }
}
