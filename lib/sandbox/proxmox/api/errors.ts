import { messageOf } from '../../../common/errors.ts';

/** An answer other than 200. Proxmox uses 500 for nearly everything, a missing object included. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status = 500,
    readonly errors?: Record<string, string>,
  ) {
    super(message);
  }
}

/** Raised before a handler is reached, so the body is plain text or empty, not JSON. */
export class BareError extends ApiError {
  constructor(
    status: number,
    reason: string,
    readonly body = '',
  ) {
    super(reason, status);
  }
}

export function fail(message: string): never {
  throw new ApiError(message);
}

export function badParameters(errors: Record<string, string>): never {
  throw new ApiError('Parameter verification failed.', 400, errors);
}

export function forbid(detail?: string): never {
  throw new ApiError(detail ? `Permission check failed (${detail})` : 'Permission check failed', 403);
}

/** An error on one line, as a task's exit status shows it. */
export function flatten(error: unknown): string {
  const details = Object.entries((error instanceof ApiError && error.errors) || {});
  const lines = [messageOf(error), ...details.map(([key, text]) => `${key}: ${text}`)];
  return lines.join(' ').trim().replaceAll('\n', ' ');
}
