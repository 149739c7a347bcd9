/**
 * The JSON of each shipped file's `Packed` value, by the file's whole text, so that an edited file is never taken for it.
 * Parsing them is a seventh of a short run. The build fills this in: see scripts/parse-ahead.ts.
 */
export const PARSED_AHEAD: ReadonlyMap<string, string> = new Map();
