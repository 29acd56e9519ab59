/** What went wrong, for the user to read. Libraries throw strings and events as well as errors. */
export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
