// The build makes this a file of its own, which is loaded only for a workbook.
export { default as readExcelFile } from "read-excel-file/node";
export { default as writeExcelFile } from "write-excel-file/node";
