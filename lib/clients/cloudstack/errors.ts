import { IchorError } from '../../sdk/index.ts';

const QUOTA = "The account's quota is used up. Free something, or ask the cloud's operator to raise it.";

const HINTS: Record<number, string> = {
  429: "The account's rate limit was reached. Wait a little, or lower --forks.",
  432: "The account's role may not use this command, or this CloudStack does not have it.",
  531: "The account may not do this. Ask the cloud's operator.",
  532: QUOTA,
  533: 'The cloud has no room for it just now. Run again later, or choose another offering or zone.',
};

/** Refusals whose code does not tell them apart. Releases differ on a quota's code. */
const HINTS_BY_TEXT: [RegExp, string][] = [
  [/^Maximum (number|amount) of resources/i, QUOTA],
  [/^User data (is too long|has exceeded)/i, 'Shorten user_data, or have it fetch the rest. The limit counts base64.'],
  [
    /hostName .* already exists/i,
    'Another account in this network has that name, or a destroyed instance holds it until it is expunged.',
  ],
];

export const MAY_HAVE_HAPPENED = 'It may have been carried out nonetheless. Run again: ichor looks before it acts.';

/** A command that CloudStack refused, at once or as a job. */
export class CloudStackError extends IchorError {
  constructor(
    command: string,
    /** CloudStack's error code, which doubles as the HTTP status. */
    readonly status: number,
    readonly reason: string,
    hint: string | undefined = HINTS_BY_TEXT.find(([text]) => text.test(reason))?.[1] ?? HINTS[status],
  ) {
    super(`CloudStack refused ${command}: ${reason} (${status})`, { hint });
  }
}
