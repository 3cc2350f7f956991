"""The models: nn.Modules and their configs, with no choice of hardware in them.

Shapes, here and everywhere else:

    B  rows of a batch        S  source tokens      T  target tokens      N  sentences
    D  width of the model     H  heads              V  vocabulary         K  beams
"""
