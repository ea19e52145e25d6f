export function moved<T>(items: readonly T[], from: number, to: number): T[] {
  const result = [...items];
  result.splice(Math.max(0, to), 0, ...result.splice(from, 1));
  return result;
}

export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

export const classes = (...names: (string | false | undefined)[]) => names.filter(Boolean).join(" ");
