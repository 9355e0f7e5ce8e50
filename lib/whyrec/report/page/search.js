// Text search that ignores case and accents.

// Unicode does not decompose these letters.
const BASE_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i", "’": "'" };
const UNDECOMPOSED_LETTER = new RegExp(`[${Object.keys(BASE_LETTERS).join("")}]`, "g");

export const normalizeText = (text) =>
  text
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replace(UNDECOMPOSED_LETTER, (letter) => BASE_LETTERS[letter])
    .trim();

/** Return the `rows` whose fields contain every word of `query`. A row with a field that equals it comes first. */
export function searchRows(rows, query, getFields) {
  const normalizedQuery = normalizeText(query);
  if (!normalizedQuery) return rows;
  const words = normalizedQuery.split(/\s+/);
  const exactMatches = [];
  const partialMatches = [];
  for (const row of rows) {
    const fields = getFields(row).filter(Boolean).map(normalizeText);
    if (fields.includes(normalizedQuery)) exactMatches.push(row);
    else if (words.every((word) => fields.some((field) => field.includes(word)))) partialMatches.push(row);
  }
  return exactMatches.concat(partialMatches);
}
