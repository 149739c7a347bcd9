export { parseExtraVars } from './extra-vars.ts';
export { loadPlaybook } from './plays.ts';
export { createSourceFiles } from './source-files.ts';
