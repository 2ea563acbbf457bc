// The build makes this a file of its own, which is loaded only for a workbook.
export { formatValue, readXlsx, writeXlsx } from "hucre";
