/** Runs each piece of work once the one before has settled, whether or not that failed. */
export function oneAtATime() {
  let latest: Promise<unknown> = Promise.resolve();
  return <Result>(work: () => Promise<Result>): Promise<Result> => {
    const result = latest.then(work);
    latest = result.catch(() => {});
    return result;
  };
}
