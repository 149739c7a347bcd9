import { ichor, node, race, row, seconds, timed } from './measure.ts';

export async function startup() {
  const { bare, help, validate } = await race(21, {
    bare: () => timed(node('-e', '0')),
    help: () => timed(ichor('--help')),
    validate: () => timed(ichor('validate', 'site.yaml')),
  });
  const against = `\`node -e 0\` ${seconds(bare)}`;
  row('`ichor --help`', `${seconds(help)}; ${against}`, help / bare, { atMost: 2 });
  row('`ichor validate site.yaml`', `${seconds(validate)}; ${against}`, validate / bare, { atMost: 5 });
}
