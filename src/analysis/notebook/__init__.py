"""What a notebook's cell calls: opening a study, fitting each group, answering and showing."""
