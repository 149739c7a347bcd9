// Loaded into each test file, so that one that hangs fails by name and the others still run.
// --test-timeout means a file in Node 20 and a test later, and --test-force-exit skips tests that follow an await.
const seconds = Number(process.env.ICHOR_TEST_FILE_SECONDS ?? 1500);

function giveUp() {
  const open = [...new Set(process.getActiveResourcesInfo())].join(', ');
  console.error(`${process.argv[1]} has not ended after ${seconds} s. Still open: ${open}`);
  process.exit(1);
}

if (process.env.NODE_TEST_CONTEXT) setTimeout(giveUp, seconds * 1000).unref();
