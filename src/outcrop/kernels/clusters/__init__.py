"""k-means and fuzzy c-means over numbers, levels and blanks.

Both measure a tile of rows against every centre, and add the rows to a tally from which the next centres
follow. A *gap* is what a row's filled columns add up to: the square of its distance if Euclidean.

The rows may be those of several groups of one size, one after another. In the kernels that Python calls,
centres and tallies have a first axis for these groups.
"""

from outcrop.kernels.clusters.fuzzy import fuzzy_step, memberships
from outcrop.kernels.clusters.means import k_means, nearest, reassign, recentre
from outcrop.kernels.clusters.tiles import Cloud

__all__ = ["Cloud", "fuzzy_step", "k_means", "memberships", "nearest", "reassign", "recentre"]
