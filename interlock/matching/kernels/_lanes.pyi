from interlock.matching.kernels.columns import column_texts as column_texts
from interlock.matching.kernels.lanes import extend_lanes as extend_lanes
from interlock.matching.kernels.lanes import sort_fields as sort_fields
