import { keysOf } from './keys.ts';
import { ExactNumber, isMapping } from './values.ts';

/** JSON byte for byte as Ansible writes it, so that a file it wrote counts as unchanged. */
export function pythonJson(value: unknown): string {
  if (value instanceof ExactNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(pythonJson).join(', ')}]`;
  if (isMapping(value)) {
    const pairs = keysOf(value)
      .map(String)
      .map((key) => `${pythonJson(key)}: ${pythonJson(value[key] ?? null)}`);
    return `{${pairs.join(', ')}}`;
  }
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[^ -~]/g, escaped);
}
