// Loaded into a run, to print the most bytes that it ever had resident.
process.once('exit', () => console.error(process.resourceUsage().maxRSS * 1024));
