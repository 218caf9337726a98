"""Tables from a finished study, with pandas: python examples/study_tables.py out/explore

With no folder, it first runs the toy study beside it.
"""

import sys
import tempfile
from pathlib import Path

import explorer

if len(sys.argv) > 1:
    study = explorer.load_study(sys.argv[1])
else:
    with tempfile.TemporaryDirectory() as folder:
        study = explorer.explore(Path(__file__).with_name("toy.toml"), out=folder, measure=0)

candidates = study.candidates_frame
columns = ["design", "m", "bits", "c", "predicted_ms_per_bit", "measured_ms_per_bit"]

print("The best candidate for each margin:")
sound = candidates[candidates["unmet"].isna()]
print(sound.groupby(["space", "margin_rounds"]).head(1).set_index(["space", "margin_rounds"])[columns].to_string())

print("\nThe most useful rings:")
print(study.rings_frame.nsmallest(5, "best_ms_per_bit").to_string(index=False))

print("\nRejections, by requirement:")
print(study.rejected_frame["requirement"].value_counts().to_dict())
