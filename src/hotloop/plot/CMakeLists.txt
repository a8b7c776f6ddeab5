hotloop_add_module(plot SOURCES evolution_picture.cpp section_picture.cpp study_pictures.cpp svg.cpp svg_charts.cpp)
