"""The filters, as plain `nn.Module`s."""
