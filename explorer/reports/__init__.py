"""Reports: one document model (`document`), written as HTML, Markdown, LaTeX, CSV, JSON, SVG and PDF."""

from explorer.reports.design import write_design_report
from explorer.reports.formats.writer import FORMATS, write_document
from explorer.reports.study import write_study_report

__all__ = ["FORMATS", "write_design_report", "write_document", "write_study_report"]
