"""Choose among clusterings with no true labels, by the bits that each saves."""

from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_mutual_info_score, silhouette_score

from labelaudit import net_rate_clusters, net_rate_reduction

X, truth = make_moons(600, noise=0.05, random_state=0)
clusterers = {f"k-means, k={k}": KMeans(k, random_state=0) for k in (2, 4, 8, 16)}
clusterers["single linkage, k=2"] = AgglomerativeClustering(2, linkage="single")
candidates = {name: clusterer.fit_predict(X) for name, clusterer in clusterers.items()}
bits = {name: net_rate_reduction(X, labels) for name, labels in candidates.items()}

print(f"{'':20} {'net bits':>9} {'silhouette':>11} {'match with truth':>17}")
for name, labels in candidates.items():
    match = adjusted_mutual_info_score(truth, labels)
    print(f"{name:20} {bits[name]:9.2f} {silhouette_score(X, labels):11.2f} {match:17.2f}")

best = max(bits, key=bits.get)
print(f"\nBest by net rate reduction: {best}")
print(net_rate_clusters(X, candidates[best]).round(2))
