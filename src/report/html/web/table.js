import { button, el, fill, styled } from "./dom.js";
import { UNKNOWN } from "./format.js";

const FIRST_ROWS = 10;

/** A spreadsheet would run text that starts like a formula, so that gets a leading apostrophe. */
function csvField(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${(/^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

function downloadCsv(name, columns, rows) {
  const header = columns.map((column) => (column.unit ? `${column.label} (${column.unit})` : column.label));
  const lines = [header, ...rows.map((row) => columns.map((column) => column.value(row)))];
  const text = lines.map((line) => `${line.map(csvField).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  Object.assign(el("a"), { href, download: `${name}.csv` }).click();
}

function tableCell(column, row) {
  if (!column.value) return el("td", column.draw(row));
  const value = column.value(row);
  const text = value == null ? UNKNOWN : (column.format ?? String)(value);
  const cell = el(`td.${column.kind ?? "number"}`, column.draw?.(row), text);
  if (column.kind === "name") cell.title = text;
  return cell;
}

/**
 * A column has a `label`, and a `value` of a row, a `draw` of it, or both. `format` makes the value text, `unit`
 * is its unit in CSV, and `kind` its style. A column with no known value is left out.
 */
export function table(allColumns, rows, csvName) {
  const columns = allColumns.filter(
    (column) => !column.value || rows.some((row) => column.value(row) != null),
  );
  const body = el("tbody");
  const show = (count) => {
    const line = (row) => columns.map((column) => tableCell(column, row));
    fill(
      body,
      rows.slice(0, count).map((row) => el("tr", line(row))),
    );
  };
  const showAll = button(`Show all ${rows.length}`, () => {
    show(rows.length);
    showAll.remove();
  });
  show(FIRST_ROWS);
  const header = columns.map((column) => el(column.kind || !column.value ? "th" : "th.number", column.label));
  const exported = columns.filter((column) => column.value);
  const save = csvName && button("Download CSV", () => downloadCsv(csvName, exported, rows), "button.end");
  return el(
    "div.stack",
    el("div.scroll", el("table", el("thead", el("tr", header)), body)),
    (save || rows.length > FIRST_ROWS) && el("div.row", rows.length > FIRST_ROWS && showAll, save),
  );
}

/** A small stacked bar; `parts` are pairs of a share of its width and a colour. */
export function meter(...parts) {
  return el(
    "div.meter",
    parts.map(([share, background]) => styled(el("span"), { width: `${100 * share}%`, background })),
  );
}
