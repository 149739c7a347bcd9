import type { Problem } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { isTemplate } from '../../playbook/entry.ts';
import { positionIn } from '../../playbook/positions.ts';
import type { Outline, PlayOutline } from '../model/outline.ts';

function unknownHandlers({ tasks, handlers, steps }: PlayOutline): Problem[] {
  const names = handlers.flatMap(({ step: { name, listen = [] }, frame }) => {
    const role = frame.roles.at(-1);
    return name === undefined ? listen : [name, ...(role ? [`${role.name} : ${name}`] : []), ...listen];
  });
  // An include that is chosen during the run may bring a role with handlers.
  if (names.some(isTemplate) || tasks.some(({ opaque }) => opaque)) return [];
  return [...steps].flatMap(({ keywords: { notify = [] }, written, position }) =>
    notify
      .filter((name) => !isTemplate(name) && !names.includes(name))
      .map((name) => ({
        message: `there is no handler "${name}"`,
        hint: didYouMean(name, names) ?? "Add it to the play's handlers.",
        position: positionIn(written, 'notify') ?? position,
      })),
  );
}

export function handlerProblems({ plays }: Outline): Problem[] {
  return plays.flatMap(unknownHandlers);
}
