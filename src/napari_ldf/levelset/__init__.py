"""The Local Distribution Fitting level set (He, Zheng and Wang 2010)."""
