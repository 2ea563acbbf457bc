// An Excel workbook's sheets, each as CSV text, so that one reader judges every table.
import { stringify } from "csv-stringify/sync";
import { messageOf } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { readExcelFile } from "../excel.js";
import { badInput, type InputFile, wholeFile } from "./source.js";

/** Excel stores 0.1 + 0.2 with 17 digits, and shows 15. */
const numberText = (stored: string): string =>
  /^-?\d+$/.test(stored) ? stored : String(Number(Number(stored).toPrecision(15)));

function textOf(value: unknown): string {
  if (typeof value === "boolean") return value ? "TRUE" : "FALSE";
  if (!(value instanceof Date)) return String(value ?? "");
  const [day = "", time = ""] = new Date(Math.round(value.getTime() / 1000) * 1000).toISOString().split(/[T.]/);
  // A time alone is stored as a part of Excel's day zero.
  return day < "1900" ? time : time === "00:00:00" ? day : `${day} ${time}`;
}

/** Those that hold anything. */
export async function sheetsOf(source: InputFile): Promise<(InputFile & { sheet: string })[]> {
  const bytes = wholeFile(source);
  const sheets = await readExcelFile(bytes, { trim: false, parseNumber: numberText }).catch((error) => {
    const remedy = "Save it from Excel as .xlsx, without a password, or as CSV UTF-8.";
    throw badInput(
      source,
      undefined,
      `This is not a workbook that can be read (${oneLine(messageOf(error))}). ${remedy}`,
    );
  });
  return sheets
    .filter(({ data }) => data.length > 0)
    .map(({ sheet, data }) => ({
      ...source,
      sheet,
      shown: `${source.shown}, sheet "${oneLine(sheet)}"`,
      text: stringify(
        data.map((row) => row.map(textOf)),
        { quoted: true },
      ),
    }));
}
