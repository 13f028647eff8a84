"""docstrata beside its peers, on corpora like users' own tables: make study STUDY=suite"""
