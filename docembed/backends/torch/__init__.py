"""The PyTorch back end. Host threads sample each batch, and the device computes its gradients and update."""
