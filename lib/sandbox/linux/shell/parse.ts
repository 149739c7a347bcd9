import { Scanner } from './scanner.ts';
import { type Command, type Redirection, unsimulated, type Word } from './syntax.ts';

const keyword = (words: string): RegExp => new RegExp(`(${words})(?=[\\s;&|<>()]|$)`, 'y');
const OPENING = keyword('if|while|until|for|case|\\{');
const CLOSING = keyword('then|elif|else|fi|do|done|esac|\\}');
const BLANKS = /([ \t]|\\\n)*(#.*)?/y;
const BLANK_LINES = /(\s|\\\n|#.*)*/y;

class Parser extends Scanner {
  script(): Command {
    const script = this.list();
    if (!this.ended) throw this.unexpected();
    return script;
  }

  protected list(): Command {
    const commands: Command[] = [];
    while (this.take(BLANK_LINES) && !this.ended && !this.peek(CLOSING) && !this.peek(/\)|;;/y)) {
      commands.push(this.andOr());
      if (this.peek(/&/y)) throw unsimulated('background jobs');
      if (!this.take(/;(?!;)|\n/y)) break;
    }
    return { kind: 'sequence', commands };
  }

  private listUntil(word: string): Command {
    const list = this.list();
    this.need(keyword(word));
    return list;
  }

  private andOr(): Command {
    let left = this.pipeline();
    for (let operator = this.take(/&&|\|\|/y); operator; operator = this.take(/&&|\|\|/y)) {
      left = { kind: operator[0] === '&&' ? '&&' : '||', left, right: this.pipeline() };
    }
    return left;
  }

  private pipeline(): Command {
    this.take(BLANK_LINES);
    if (this.take(/!\s/y)) return { kind: 'not', body: this.pipeline() };
    const first = this.command();
    const commands = [first];
    while (this.take(/\|(?!\|)/y)) commands.push(this.command());
    return commands.length > 1 ? { kind: 'pipeline', commands } : first;
  }

  private command(): Command {
    this.take(BLANK_LINES);
    const name = this.take(/([A-Za-z_]\w*) *\(\)/y)?.[1];
    if (name) return { kind: 'function', name, body: this.command() };
    const opening = (this.take(OPENING) ?? this.take(/\(/y))?.[0];
    if (!opening) return this.simple();
    const body = this.compound(opening);
    const redirections: Redirection[] = [];
    while (this.redirection(redirections));
    return redirections.length > 0 ? { kind: 'redirected', body, redirections } : body;
  }

  private compound(opening: string): Command {
    if (opening === '{') return this.listUntil('\\}');
    if (opening === 'if') return this.conditional();
    if (opening === 'for') return this.loop();
    if (opening === 'case') return this.choice();
    if (opening === 'while' || opening === 'until') {
      return { kind: opening, condition: this.listUntil('do'), body: this.listUntil('done') };
    }
    const body = this.list();
    this.need(/\)/y);
    return { kind: 'subshell', body };
  }

  private conditional(): Command {
    const [condition, body] = [this.listUntil('then'), this.list()];
    const [next] = this.need(keyword('elif|else|fi'));
    if (next === 'fi') return { kind: 'if', condition, body };
    return { kind: 'if', condition, body, otherwise: next === 'elif' ? this.conditional() : this.listUntil('fi') };
  }

  private loop(): Command {
    const [, name = '', hasWords] = this.need(/\s+([A-Za-z_]\w*)(\s+in\b)?/y);
    const words: Word[] = [];
    while (hasWords && this.take(BLANKS) && !this.peek(/[;\n]/y)) words.push(this.word());
    this.need(/[;\s]+do\b/y);
    return { kind: 'for', name, words: hasWords ? words : undefined, body: this.listUntil('done') };
  }

  private choice(): Command {
    this.take(BLANKS);
    const subject = this.word();
    this.need(/\s+in\b/y);
    const branches = [];
    while (this.take(BLANK_LINES) && !this.take(keyword('esac'))) {
      this.take(/\(\s*/y);
      const patterns = [this.word()];
      while (this.take(/\s*\|\s*/y)) patterns.push(this.word());
      this.need(/\s*\)/y);
      branches.push({ patterns, body: this.list() });
      this.take(/;;/y);
    }
    return { kind: 'case', subject, branches };
  }

  /** Adds the redirection that comes next, and gives whether there is one. */
  private redirection(redirections: Redirection[]): boolean {
    this.take(BLANKS);
    const [, descriptor, operator] = this.take(/(\d)?(<<|>>|>&|[<>])[ \t]*/y) ?? [];
    if (operator === '<<') throw unsimulated('here-documents');
    if (!operator) return false;
    redirections.push({ descriptor: Number(descriptor ?? (operator === '<' ? 0 : 1)), operator, target: this.word() });
    return true;
  }

  private simple(): Command {
    const command: Command = { kind: 'simple', assignments: [], words: [], redirections: [] };
    const { assignments, words, redirections } = command;
    for (;;) {
      if (this.redirection(redirections)) continue;
      if (this.ended || this.peek(/[\n;&|)]/y)) break;
      const name = words.length === 0 ? this.take(/([A-Za-z_]\w*)=/y)?.[1] : undefined;
      if (name) assignments.push([name, this.value()]);
      else words.push(this.word());
    }
    if (assignments.length + words.length + redirections.length === 0) throw this.unexpected();
    return command;
  }
}

export const parseScript = (source: string): Command => new Parser(source).script();
