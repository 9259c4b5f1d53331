// Which streams a filter finds, and how well.

const ranks = { exactName: 0, startOfName: 1, partOfName: 2, other: 3 };

// Upper case turns ß into SS.
const fold = text => text.normalize("NFKD").replace(/\p{Mark}/gu, "").toUpperCase();

export const isByName = rank => rank < ranks.other;

// rankerFor returns the function that ranks a stream: the best lowest, and Infinity if the filter does not find it.
export function rankerFor(filter) {
  const wanted = fold(filter).trim(), words = wanted.split(/\s+/);
  const isIn = text => words.every(word => text.includes(word));
  return stream => {
    if (!wanted) return ranks.other;
    const name = fold(stream.name);
    if (name === wanted) return ranks.exactName;
    if (name.startsWith(wanted)) return ranks.startOfName;
    if (isIn(name)) return ranks.partOfName;
    const { node, source, problem, health, diagnosis } = stream;
    return isIn(fold([name, node, source, problem, health, diagnosis?.title].join(" "))) ? ranks.other : Infinity;
  };
}
