/** With a seed in ICHOR_TEST_SAMPLE, as in CI, every so-manyth item. The seed's last hexadecimal digit says which. */
export function sampleOf(items, every) {
  const seed = process.env.ICHOR_TEST_SAMPLE;
  return seed ? items.filter((_, index) => (index + Number.parseInt(seed.at(-1), 16)) % every === 0) : items;
}
