/** Needed before parsing YAML: the parser takes a lone carriage return for no break, so a comment would swallow the file. */
export function withUnixLineEnds(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}
