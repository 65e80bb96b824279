/** Colours for the `%%stack` and `%stack` lines. Lab already reads the rest of the cell as Python. */

import { Range, Text } from '@codemirror/state';
import { Decoration, DecorationSet, EditorView } from '@codemirror/view';

const CELL_MAGIC = /^%%stack(?=\s|$)/;
const LINE_MAGIC = /^\s*%stack(?=\s|$)(?:\s+[a-z]+(?=\s|$))?/;
// The words of `jupyter_stack/notebook/header.py`, where a quote inside a quoted word is doubled.
const WORD =
  /(?<string>"(?:[^"]|"")*"?|'(?:[^']|'')*'?)|(?<comment>#.*)|(?<option>--[\w-]+=?)|(?<variable>@\S+)|(?<number>[-+]?\.?\d[\d.]*(?!\S))|(?<word>\S+)/g;

function decorate(text: Text): DecorationSet {
  const marks: Range<Decoration>[] = [];
  const mark = (kind: string, from: number, length: number) =>
    marks.push(Decoration.mark({ class: `jp-StackHeader jp-StackHeader-${kind}` }).range(from, from + length));
  let start = 0;
  let isFirst = true;
  for (const line of text.iterLines()) {
    const magic = ((isFirst ? CELL_MAGIC.exec(line) : null) ?? LINE_MAGIC.exec(line))?.[0];
    if (magic) {
      mark('magic', start, magic.length);
      for (const word of line.slice(magic.length).matchAll(WORD)) {
        const kind = Object.entries(word.groups ?? {}).find(([, found]) => found)?.[0];
        mark(kind ?? 'word', start + magic.length + word.index, word[0].length);
      }
    }
    isFirst &&= !line.trim();
    start += line.length + 1;
  }
  return Decoration.set(marks);
}

export const highlighting = EditorView.decorations.compute(['doc'], (state) => decorate(state.doc));
