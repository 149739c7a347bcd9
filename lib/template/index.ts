export { asText, plain } from './data.ts';
export { loopPosition } from './execute.ts';
export { expressionProblems, templateProblems } from './problems.ts';
export { createScope } from './scope.ts';
export { isTemplate } from './syntax/parse.ts';
