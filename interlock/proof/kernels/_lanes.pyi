from interlock.proof.kernels.columns import column_texts as column_texts
from interlock.proof.kernels.lanes import extend_lanes as extend_lanes
from interlock.proof.kernels.lanes import sort_fields as sort_fields
