import { spawn } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import { cleanEnv, ICHOR } from './ichor.ts';

const PROMPT = '[y/N] ';
const quoted = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

/**
 * Runs the built command in a real terminal, which util-linux's script provides. `answer` is called at each question, and
 * what it gives is typed. `questions` holds all that had been shown by the time of each answer.
 */
export function inTerminal(args, { cwd, answer, prompt = PROMPT }) {
  const line = `stty cols 200 rows 50; exec ${[process.execPath, ICHOR, ...args].map(quoted).join(' ')}`;
  const env = { ...cleanEnv(), SHELL: '/bin/sh', TERM: 'xterm', CI: undefined };
  const child = spawn('script', ['-qec', line, '/dev/null'], { cwd, env, timeout: 900_000 });
  let raw = '';
  let asked = 0;
  const shown = () => stripVTControlCharacters(raw).replaceAll('\r', '');
  const questions = [];
  child.stdout.setEncoding('utf8').on('data', async (text) => {
    raw += text;
    if (shown().split(prompt).length - 1 === asked) return;
    asked += 1;
    const typed = await answer();
    questions.push(shown());
    child.stdin.write(`${typed}\n`);
  });
  return new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (code) => resolve({ code, screen: shown(), questions }));
  });
}
