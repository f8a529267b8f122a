"""The row of numbers that stands for one line, in kernels and inside `Line` and `Lines`."""

X, Y = 0, 1  # the centre
DX, DY = 2, 3  # the unit direction
START, END = 4, 5  # the endpoints, as distances from the centre along the direction
COUNT = 6
RMS = 7
OFFSET_VARIANCE, COVARIANCE, ANGLE_VARIANCE = 8, 9, 10  # sideways at the centre; radians
DOF = 11  # degrees of freedom behind the variances; infinite when the errors were stated
CHI2 = 12
METHOD = 13
CONTRAST, WIDTH = 14, 15  # of a line that was found in a picture; else NaN
SIZE = 16

TLS, OLS = 0, 1  # in the order of `words.METHODS`
