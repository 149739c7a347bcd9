export { parseExtraVars } from './extra-vars.ts';
export { loadPlaybook } from './plays.ts';
export { createSourceFiles, type ProjectFiles } from './source-files.ts';
