import { flatten, product, range, zip } from './filters/lists.ts';
import { dictToItems, subelements } from './filters/mappings.ts';
import type { Lookup } from './lookup.ts';
import { asArray, asDict, listOf, truthy } from './python/coerce.ts';
import { fail } from './python/errors.ts';
import { percentFormat } from './python/format.ts';
import { Random } from './python/random.ts';
import { str } from './python/text.ts';
import { Dict, tuple, type Value } from './python/values.ts';

const SEQUENCE_OPTIONS = ['start', 'end', 'count', 'stride', 'format'];

/** `start=1 end=5 stride=2 format=n%d`, or the same as `1-5/2:n%d`. */
function sequenceSettings(term: string): Dict {
  const short = /^(?:(\w+)-)?(\d\w*)(?:\/(-?\w+))?(?::(.+))?$/.exec(term);
  if (short) {
    const [, start = '1', end = '', stride = '1', format = '%d'] = short;
    return Dict.of({ start, end, stride, format });
  }
  const words = term.match(/(?:[^\s"']|"[^"]*"|'[^']*')+/g) ?? [];
  return new Dict(
    words.map((word) => {
      const [, key = '', value = ''] = /^(\w+)=(.*)$/s.exec(word) ?? [];
      if (!SEQUENCE_OPTIONS.includes(key)) fail(`${word} is not understood`, `Give ${SEQUENCE_OPTIONS.join('=, ')}=.`);
      return [key, value.replace(/^(["'])(.*)\1$/s, '$2')];
    }),
  );
}

function sequence(settings: Dict): Value[] {
  const number = (name: string): number => {
    const text = str(settings.at(name, 1));
    return text !== '' && Number.isInteger(Number(text))
      ? Number(text)
      : fail(`${name} must be a whole number, not ${text}`);
  };
  if (settings.has('count') === settings.has('end')) fail('give either count or end');
  const [start, stride] = [number('start'), number('stride')];
  const end = settings.has('end') ? number('end') : start + (number('count') - 1) * stride;
  if (settings.has('end') && (end - start) * stride < 0) fail('the stride leads away from the end');
  return range(start, end + Math.sign(stride), stride).map((item) =>
    percentFormat(str(settings.at('format', '%d')), item),
  );
}

/** Unlike the filter, the subelements lookup takes the inner list out of each element. */
function without(element: Value, [key = '', ...deeper]: string[]): Dict {
  const copy = asDict(element).copy();
  if (deeper.length > 0) copy.set(key, without(copy.at(key), deeper));
  else copy.delete(key);
  return copy;
}

/** It is meant for the results of a loop, of which some may have been skipped. */
function withoutSkipped(elements: Value): Value[] {
  const isSkipped = (element: Value): boolean => element instanceof Dict && truthy(element.at('skipped'));
  const all =
    elements instanceof Dict
      ? isSkipped(elements)
        ? []
        : elements.entries().map(([, one]) => one)
      : asArray(elements);
  return all.filter((element) => !isSkipped(element));
}

const oneLevel = (terms: Value[]): Value[] => flatten(terms, 1, false);
const nested: Lookup = { run: (terms) => product(terms.map(listOf)).map(oneLevel) };

/** The lookups that only rearrange their terms, mostly for `with_*`. */
export const LIST_LOOKUPS: Record<string, Lookup> = {
  list: { run: (terms) => terms },
  items: { run: oneLevel },
  flattened: { run: (terms) => flatten(terms, Number.POSITIVE_INFINITY, true) },
  indexed_items: { run: (terms) => oneLevel(terms).map((item, index) => tuple([index, item])) },
  dict: { run: (terms) => terms.flatMap((term) => dictToItems(term)) },
  nested,
  cartesian: nested,
  together: {
    run(terms: Value[]): Value[] {
      const lists = terms.map(listOf);
      return zip(lists, Math.max(0, ...lists.map((list) => list.length))).map(oneLevel);
    },
  },
  subelements: {
    run: ([elements = null, path = null, flags = new Dict()]) =>
      subelements(withoutSkipped(elements), path, asDict(flags).at('skip_missing')).map(
        ([element = null, item = null]) => [without(element, str(path).split('.')), item],
      ),
  },
  sequence: {
    options: SEQUENCE_OPTIONS,
    run: (terms, options) =>
      (terms.length > 0 ? terms : ['']).flatMap((term) => sequence(options.copy().update(sequenceSettings(str(term))))),
  },
  random_choice: { run: (terms) => new Random(null).shuffled(terms).slice(0, 1) },
};
